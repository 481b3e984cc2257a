#include "onnx_reader/tensor.hpp"

#include <google/protobuf/io/zero_copy_stream_impl.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <limits>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "onnx_reader/external_data.hpp"
#include "onnx_reader/tensor_file.hpp"

namespace wgops::io {
namespace {

namespace fs = std::filesystem;
using onnx::TensorProto;

std::uint64_t byte_count(const onnx::StringStringEntryProto& entry) {
  const std::string& text = entry.value();
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) {
    fail("external data has the {} {:?}, which is no count of bytes", entry.key(), text);
  }
  return value;
}

HostTensor read_external(const TensorProto& proto, const TensorSpec& spec, const fs::path& model) {
  std::string location;
  std::uint64_t offset = 0;
  const std::uint64_t bytes = spec.bytes();
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = byte_count(entry);
    if (entry.key() == "length" && byte_count(entry) != bytes) {
      fail("external data has the length {}, but {} takes {} bytes", entry.value(), to_string(spec), bytes);
    }
  }
  const fs::path file = find_external_data(location, model);
  std::error_code error;
  const std::uint64_t size = fs::file_size(file, error);
  if (error || offset > size || bytes > size - offset) {
    fail("external data {:?} is truncated: {} takes {} bytes from offset {}", location, to_string(spec),
         bytes, offset);
  }
  HostTensor tensor(spec);
  std::ifstream stream(file, std::ios::binary);
  stream.seekg(static_cast<std::streamoff>(offset));
  if (!stream.read(reinterpret_cast<char*>(tensor.data.data()), std::ssize(tensor.data))) {
    fail("cannot read external data {:?}", location);
  }
  return tensor;
}

/// Narrow elements, 16-bit floats included, lie in the low bits of wider ones. Those of 4 bits come in pairs.
template <class Field>
HostTensor from_field(const Field& field, const TensorSpec& given) {
  const TensorSpec spec = stored_spec(given);
  if (static_cast<std::uint64_t>(field.size()) != spec.elements()) {
    fail("has {} values, but {} has {} elements", field.size(), to_string(spec), spec.elements());
  }
  HostTensor tensor(spec);
  for (int i = 0; i < field.size(); ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &field[i], sizeof(field[i]));
    tensor.set_bits(i, bits);
  }
  tensor.spec = given;
  return tensor;
}

void check_proto_size(std::uint64_t size) {
  if (size > std::numeric_limits<int>::max())
    fail<Unsupported>("{} bytes are past protobuf's limit of 2 GiB", size);
}

TensorSpec checked_spec(std::int32_t type, const google::protobuf::RepeatedField<std::int64_t>& dims) {
  TensorSpec spec{onnx_dtype(type), Shape(dims.begin(), dims.end())};
  spec.bytes();
  return spec;
}

}  // namespace

void read_proto(const fs::path& path, google::protobuf::MessageLite& message, std::string_view what) {
  std::error_code error;
  if (fs::is_directory(path, error)) fail("is a folder, not {}", what);
  const std::uint64_t size = fs::file_size(path, error);
  if (!error) check_proto_size(size);
  std::ifstream stream(path, std::ios::binary);
  if (!stream) fail("cannot read: {}", std::generic_category().message(errno));
  constexpr int kBlockBytes = 256 << 10;
  google::protobuf::io::IstreamInputStream blocks(&stream, kBlockBytes);
  if (!message.ParseFromZeroCopyStream(&blocks) || !stream.eof()) fail("truncated, or not {}", what);
}

void parse_proto(std::span<const std::byte> bytes, google::protobuf::MessageLite& message,
                 std::string_view what) {
  check_proto_size(bytes.size());
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    fail("truncated, or not {}", what);
}

DType onnx_dtype(std::int32_t type) {
  if (const std::optional<DType> dtype = dtype_of_onnx(type)) return *dtype;
  if (type == TensorProto::UNDEFINED || !TensorProto::DataType_IsValid(type))
    fail("data_type {} is none of ONNX's", type);
  fail<Unsupported>("data_type {} has no dtype in wgops", TensorProto::DataType_Name(type));
}

TensorSpec spec_of(const TensorProto& proto) { return checked_spec(proto.data_type(), proto.dims()); }

TensorSpec spec_of(const onnx::SparseTensorProto& proto) {
  return checked_spec(proto.values().data_type(), proto.dims());
}

HostTensor from_proto(const TensorProto& proto, const fs::path& file) try {
  const TensorSpec spec = spec_of(proto);
  if (proto.data_location() == TensorProto::EXTERNAL) return read_external(proto, spec, file);
  if (proto.has_raw_data()) {
    const auto raw = std::as_bytes(std::span(proto.raw_data()));
    if (raw.size() != spec.bytes())
      fail("raw_data has {} bytes, but {} takes {}", raw.size(), to_string(spec), spec.bytes());
    HostTensor tensor;
    tensor.spec = spec;
    tensor.data.assign(raw.begin(), raw.end());
    return tensor;
  }
  if (spec.dtype == DType::float32) return from_field(proto.float_data(), spec);
  if (spec.dtype == DType::float64) return from_field(proto.double_data(), spec);
  if (spec.dtype == DType::int64) return from_field(proto.int64_data(), spec);
  if (spec.dtype == DType::uint32 || spec.dtype == DType::uint64)
    return from_field(proto.uint64_data(), spec);
  return from_field(proto.int32_data(), spec);
} catch (const std::bad_alloc&) {
  fail<Unsupported>("the tensor does not fit in host memory");
}

HostTensor from_proto(const onnx::SparseTensorProto& proto, const fs::path& file) try {
  const HostTensor values = with_context("values", [&] { return from_proto(proto.values(), file); });
  const auto count = static_cast<std::int64_t>(values.spec.elements());
  HostTensor dense(spec_of(proto));
  if (count == 0) return dense;
  const HostTensor indices = with_context("indices", [&] { return from_proto(proto.indices(), file); });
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

std::pair<std::string, HostTensor> read_named_tensor_proto(const fs::path& path) {
  return with_context(path.string(), [&] {
    TensorProto proto;
    read_proto(path, proto, "an ONNX tensor");
    return std::pair(proto.name(), from_proto(proto, path));
  });
}

void check_tensor_proto(const TensorSpec& spec) {
  constexpr std::uint64_t kHeaderBytes = 1 << 16;
  check_proto_size(spec.bytes() + kHeaderBytes);
}

std::string tensor_proto_bytes(const std::string& name, const HostTensor& tensor) {
  TensorProto proto;
  proto.set_name(name);
  proto.mutable_dims()->Add(tensor.spec.shape.begin(), tensor.spec.shape.end());
  for (int type = 0; type <= TensorProto::DataType_MAX; ++type) {
    if (dtype_of_onnx(type) == tensor.spec.dtype) proto.set_data_type(type);
  }
  proto.set_raw_data(tensor.data.data(), tensor.data.size());
  check_proto_size(proto.ByteSizeLong());
  return proto.SerializeAsString();
}

}  // namespace wgops::io
