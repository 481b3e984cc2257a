#include "onnx_reader/tensor.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"

namespace wgops::io {
namespace {

std::uint64_t byte_count(const std::string& key, const std::string& digits) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc{} || end != digits.data() + digits.size())
    fail("external data has the {} {:?}, which is no count of bytes", key, digits);
  return value;
}

HostTensor read_stored(const TensorSpec& spec, Storage& storage, const Storage::Location& location,
                       std::uint64_t offset, Bytes bytes) {
  HostTensor tensor;
  tensor.spec = spec;
  if (bytes == Bytes::may_be_remote && may_be_remote(spec)) tensor.remote = storage.remote(location, offset);
  if (tensor.remote) return tensor;
  if (spec.bytes() > tensor.data.max_size()) throw std::bad_alloc();
  tensor.data.resize(spec.bytes());
  storage.read(location, offset, tensor.data);
  return tensor;
}

HostTensor read_external(const onnx_TensorProto* proto, const TensorSpec& spec, Storage& storage,
                         Bytes bytes) {
  std::string location;
  std::uint64_t offset = 0;
  for (const auto* entry : items(onnx_TensorProto_external_data, proto)) {
    const std::string key = text(onnx_StringStringEntryProto_key(entry));
    const std::string value = text(onnx_StringStringEntryProto_value(entry));
    if (key == "location") location = value;
    if (key == "offset") offset = byte_count(key, value);
    if (key == "length" && byte_count(key, value) != spec.bytes())
      fail("external data has the length {}, but {} takes {} bytes", value, to_string(spec), spec.bytes());
  }
  if (const std::uint64_t size = storage.size(location); offset > size || spec.bytes() > size - offset) {
    fail("external data {:?} is truncated: {} takes {} bytes from offset {}", location, to_string(spec),
         spec.bytes(), offset);
  }
  return read_stored(spec, storage, location, offset, bytes);
}

/// Narrow elements, 16-bit floats included, lie in the low bits of wider ones. Those of 4 bits come in pairs.
template <class Number>
HostTensor from_field(std::span<const Number> field, const TensorSpec& given) {
  const TensorSpec spec = stored_spec(given);
  if (field.size() != spec.elements()) {
    fail("has {} values, but {} has {} elements", field.size(), to_string(spec), spec.elements());
  }
  HostTensor tensor(spec);
  for (std::size_t i = 0; i < field.size(); ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &field[i], sizeof(field[i]));
    tensor.set_bits(i, bits);
  }
  tensor.spec = given;
  return tensor;
}

TensorSpec checked_spec(std::int32_t type, std::span<const std::int64_t> dims) {
  TensorSpec spec{onnx_dtype(type), Shape(dims.begin(), dims.end())};
  spec.bytes();
  return spec;
}

const onnx_TensorProto* values_of(const onnx_SparseTensorProto* proto) {
  if (!onnx_SparseTensorProto_has_values(proto)) fail("values is missing");
  return onnx_SparseTensorProto_values(proto);
}

}  // namespace

DType onnx_dtype(std::int32_t type) {
  if (const std::optional<DType> dtype = dtype_of_onnx(type)) return *dtype;
  using Named = std::pair<std::int32_t, std::string_view>;
  static constexpr std::array<Named, 11> kLacking{{
      {onnx_TensorProto_STRING, "STRING"},
      {onnx_TensorProto_COMPLEX64, "COMPLEX64"},
      {onnx_TensorProto_COMPLEX128, "COMPLEX128"},
      {onnx_TensorProto_FLOAT8E4M3FN, "FLOAT8E4M3FN"},
      {onnx_TensorProto_FLOAT8E4M3FNUZ, "FLOAT8E4M3FNUZ"},
      {onnx_TensorProto_FLOAT8E5M2, "FLOAT8E5M2"},
      {onnx_TensorProto_FLOAT8E5M2FNUZ, "FLOAT8E5M2FNUZ"},
      {onnx_TensorProto_FLOAT4E2M1, "FLOAT4E2M1"},
      {onnx_TensorProto_FLOAT8E8M0, "FLOAT8E8M0"},
      {onnx_TensorProto_UINT2, "UINT2"},
      {onnx_TensorProto_INT2, "INT2"},
  }};
  const auto lacking = std::ranges::find(kLacking, type, &Named::first);
  if (lacking == kLacking.end()) fail("data_type {} is none of ONNX's", type);
  fail<Unsupported>("data_type {} has no dtype in wgops", lacking->second);
}

TensorSpec spec_of(const onnx_TensorProto* proto) {
  if (proto == nullptr) fail("the tensor is missing");
  return checked_spec(onnx_TensorProto_data_type(proto), items(onnx_TensorProto_dims, proto));
}

TensorSpec spec_of(const onnx_SparseTensorProto* proto) {
  if (proto == nullptr) fail("the tensor is missing");
  return checked_spec(onnx_TensorProto_data_type(values_of(proto)),
                      items(onnx_SparseTensorProto_dims, proto));
}

HostTensor from_proto(const onnx_TensorProto* proto, const Message& message, Bytes bytes) try {
  const TensorSpec spec = spec_of(proto);
  if (onnx_TensorProto_data_location(proto) == onnx_TensorProto_EXTERNAL)
    return read_external(proto, spec, *message.storage, bytes);
  const auto check_size = [&](std::uint64_t size) {
    if (size != spec.bytes())
      fail("raw_data has {} bytes, but {} takes {}", size, to_string(spec), spec.bytes());
  };
  if (onnx_TensorProto_has_raw_data(proto)) {
    const upb_StringView raw = onnx_TensorProto_raw_data(proto);
    check_size(raw.size);
    HostTensor tensor(spec);
    std::ranges::copy(std::as_bytes(std::span(raw.data, raw.size)), tensor.data.begin());
    return tensor;
  }
  if (const auto left = message.raw_data.find(proto); left != message.raw_data.end()) {
    check_size(left->second.size);
    return read_stored(spec, *message.storage, {}, left->second.offset, bytes);
  }
  if (spec.dtype == DType::float32) return from_field(items(onnx_TensorProto_float_data, proto), spec);
  if (spec.dtype == DType::float64) return from_field(items(onnx_TensorProto_double_data, proto), spec);
  if (spec.dtype == DType::int64) return from_field(items(onnx_TensorProto_int64_data, proto), spec);
  if (spec.dtype == DType::uint32 || spec.dtype == DType::uint64)
    return from_field(items(onnx_TensorProto_uint64_data, proto), spec);
  return from_field(items(onnx_TensorProto_int32_data, proto), spec);
} catch (const std::bad_alloc&) {
  fail<Unsupported>("the tensor does not fit in host memory");
}

HostTensor from_proto(const onnx_SparseTensorProto* proto, const Message& message) try {
  const HostTensor values = with_context("values", [&] { return from_proto(values_of(proto), message); });
  const auto count = static_cast<std::int64_t>(values.spec.elements());
  HostTensor dense(spec_of(proto));
  if (count == 0) return dense;
  const HostTensor indices =
      with_context("indices", [&] { return from_proto(onnx_SparseTensorProto_indices(proto), message); });
  // Each value has a position in the flat tensor, or an index for each axis.
  const Shape flat{static_cast<std::int64_t>(dense.spec.elements())};
  const Shape& extents = indices.spec.shape == Shape{count} ? flat : dense.spec.shape;
  if (!is_integer(indices.spec.dtype) ||
      (&extents != &flat && indices.spec.shape != Shape{count, std::ssize(extents)}))
    fail("indices is {}, but there are {} values of {}", to_string(indices.spec), count,
         to_string(dense.spec));
  std::uint64_t next = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    std::int64_t position = 0;
    for (const std::int64_t extent : extents) {
      const __int128 index = whole_value(indices.spec.dtype, indices.bits(next++));
      if (index < 0 || index >= extent)
        fail("indices holds {}, which is outside {}", index, to_string(dense.spec));
      position = position * extent + static_cast<std::int64_t>(index);
    }
    dense.set_bits(position, values.bits(i));
  }
  return dense;
} catch (const std::bad_alloc&) {
  fail<Unsupported>("the tensor does not fit in host memory");
}

}  // namespace wgops::io
