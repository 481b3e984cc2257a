#include "onnx_reader/tensor.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <limits>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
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

/// The file at `location`, with every link resolved, if that is a plain file within the folder.
fs::path confined(const std::string& location, const fs::path& folder) {
  std::error_code error;
  const fs::path root = fs::canonical(folder.empty() ? "." : folder, error);
  if (error) fail("{}: {}", folder.string(), error.message());
  const fs::path file = fs::weakly_canonical(root / location, error);
  if (error) fail("external data {:?}: {}", location, error.message());
  if (fs::path(location).is_absolute() || location.find('\0') != std::string::npos ||
      std::ranges::mismatch(root, file).in1 != root.end()) {
    fail("external data {:?} points outside the model's folder", location);
  }
  // What is missing was resolved by name alone, which may hide a link behind it.
  if (fs::canonical(file, error) != file || !fs::is_regular_file(file, error)) {
    fail("external data {:?} is missing or is no plain file", location);
  }
  return file;
}

HostTensor read_external(const TensorProto& proto, const TensorSpec& spec, const fs::path& folder) {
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
  const fs::path file = confined(location, folder);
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

/// Narrow elements, 16-bit floats included, lie in the low bits of wider ones.
template <class Field>
HostTensor from_field(const Field& field, const TensorSpec& spec) {
  if (static_cast<std::uint64_t>(field.size()) != spec.elements()) {
    fail("has {} values, but {} has {} elements", field.size(), to_string(spec), spec.elements());
  }
  HostTensor tensor(spec);
  for (int i = 0; i < field.size(); ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &field[i], sizeof(field[i]));
    tensor.set_bits(i, bits);
  }
  return tensor;
}

}  // namespace

void read_proto(const fs::path& path, google::protobuf::MessageLite& message, std::string_view what) {
  std::error_code error;
  if (fs::is_directory(path, error)) fail("is a folder, not {}", what);
  const std::uint64_t size = fs::file_size(path, error);
  if (!error && size > std::numeric_limits<int>::max())
    fail<Unsupported>("{} bytes are past protobuf's limit of 2 GiB", size);
  std::ifstream stream(path, std::ios::binary);
  if (!stream) fail("cannot read: {}", std::generic_category().message(errno));
  if (!message.ParseFromIstream(&stream)) fail("truncated, or not {}", what);
}

DType onnx_dtype(std::int32_t type) {
  if (const std::optional<DType> dtype = dtype_of_onnx(type)) return *dtype;
  if (type == TensorProto::UNDEFINED || !TensorProto::DataType_IsValid(type))
    fail("data_type {} is none of ONNX's", type);
  fail<Unsupported>("data_type {} has no dtype in wgops", TensorProto::DataType_Name(type));
}

HostTensor from_proto(const TensorProto& proto, const fs::path& folder) try {
  const TensorSpec spec{onnx_dtype(proto.data_type()), Shape(proto.dims().begin(), proto.dims().end())};
  if (proto.data_location() == TensorProto::EXTERNAL) return read_external(proto, spec, folder);
  if (proto.has_raw_data()) {
    const auto raw = std::as_bytes(std::span(proto.raw_data()));
    if (raw.size() != spec.bytes())
      fail("raw_data has {} bytes, but {} takes {}", raw.size(), to_string(spec), spec.bytes());
    HostTensor tensor(spec);
    std::ranges::copy(raw, tensor.data.begin());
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

HostTensor read_tensor_proto(const fs::path& path) {
  return with_context(path.string(), [&] {
    TensorProto proto;
    read_proto(path, proto, "an ONNX tensor");
    return from_proto(proto, path.parent_path());
  });
}

}  // namespace wgops::io
