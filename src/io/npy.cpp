#include "io/npy.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <optional>
#include <utility>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "io/npy_header.hpp"

namespace wgops::io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

std::string read_text(std::istream& stream, std::size_t count) {
  std::string text(count, '\0');
  stream.read(text.data(), std::ssize(text));
  text.resize(stream.gcount());
  return text;
}

std::string read_header_part(std::istream& stream, std::size_t count) {
  std::string text = read_text(stream, count);
  if (text.size() < count) fail("truncated: the file ends inside its header");
  return text;
}

NpyHeader read_header(std::istream& stream) {
  const std::string magic = read_text(stream, kMagic.size());
  if (magic.starts_with("PK")) fail("this is a .npz archive: give one of the .npy files in it");
  if (!kMagic.starts_with(magic)) fail("not a .npy file");
  const std::string version = read_header_part(stream, 2);
  if (version[0] < 1 || version[0] > 3) {
    fail<Unsupported>(".npy version {} is not one of 1, 2 and 3", static_cast<unsigned char>(version[0]));
  }
  const std::string length_bytes = read_header_part(stream, version[0] == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > kMaxNpyHeaderBytes)
    fail<Unsupported>("a header of {} bytes is past the limit of {}", length, kMaxNpyHeaderBytes);
  return parse_npy_header(read_header_part(stream, length));
}

/// Nothing for a pipe.
std::optional<std::uint64_t> bytes_left(std::istream& stream) {
  const std::istream::pos_type here = stream.tellg();
  if (here < 0) return {};
  const std::istream::pos_type end = stream.seekg(0, std::ios::end).tellg();
  stream.clear();
  stream.seekg(here);
  if (end < here) return {};
  return end - here;
}

HostTensor read_data(std::istream& stream, const TensorSpec& spec) {
  const std::uint64_t bytes = spec.bytes();
  const auto require = [&](std::uint64_t found) {
    if (found < bytes)
      fail("truncated: {} takes {} bytes, but the file holds {}", to_string(spec), bytes, found);
  };
  HostTensor tensor;
  tensor.spec = spec;
  if (const auto left = bytes_left(stream)) {
    require(*left);
    tensor.data.reserve(bytes);
  }
  // In steps, so that a pipe takes no more memory than it has data, whatever its header claims.
  constexpr std::uint64_t kStep = 1 << 24;
  while (tensor.data.size() < bytes) {
    const std::size_t done = tensor.data.size();
    const auto step = static_cast<std::streamsize>(std::min(kStep, bytes - done));
    tensor.data.resize(done + step);
    if (!stream.read(reinterpret_cast<char*>(&tensor.data[done]), step)) require(done + stream.gcount());
  }
  return tensor;
}

/// From Fortran order, in which the first axis runs fastest.
HostTensor in_row_major_order(const HostTensor& stored) {
  const Shape& shape = stored.spec.shape;
  HostTensor result(stored.spec);
  if (result.data.empty()) return result;
  const Ints strides = dense_strides(shape);
  Ints point(shape.size(), 0);
  std::int64_t place = 0;
  for (std::uint64_t index = 0, count = stored.spec.elements(); index < count; ++index) {
    result.set_bits(place, stored.bits(index));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      place += strides[axis];
      if (++point[axis] < shape[axis]) break;
      place -= std::exchange(point[axis], 0) * strides[axis];
    }
  }
  return result;
}

}  // namespace

HostTensor read_npy(std::istream& stream) try {
  const NpyHeader header = read_header(stream);
  HostTensor tensor = read_data(stream, header.spec);
  if (header.big_endian) {
    const auto size = static_cast<std::ptrdiff_t>(dtype_size(header.spec.dtype));
    for (auto element = tensor.data.begin(); element != tensor.data.end(); element += size) {
      std::reverse(element, element + size);
    }
  }
  if (header.fortran_order) return in_row_major_order(tensor);
  return tensor;
} catch (const std::bad_alloc&) {
  fail<Unsupported>("the array does not fit in host memory");
}

HostTensor read_npy(const std::filesystem::path& path) {
  return with_context(path.string(), [&] {
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored)) fail("is a folder, not a .npy file");
    std::ifstream stream(path, std::ios::binary);
    if (!stream) fail("cannot read: {}", std::generic_category().message(errno));
    return read_npy(stream);
  });
}

void write_npy(OutputFile& file, const HostTensor& tensor) {
  constexpr std::size_t kPrefixBytes = kMagic.size() + 4;
  std::string header = npy_header_text(tensor.spec);
  header.resize(round_up(kPrefixBytes + header.size() + 1, 64) - kPrefixBytes, ' ');
  header.back() = '\n';
  const std::string version_and_length{1, 0, static_cast<char>(header.size()),
                                       static_cast<char>(header.size() >> 8)};
  file.write(std::string(kMagic) + version_and_length + header);
  file.write(tensor.data);
}

}  // namespace wgops::io
