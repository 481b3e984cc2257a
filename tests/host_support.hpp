#pragma once

#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <iterator>
#include <string>
#include <vector>
#include <wgops/error.hpp>

#include "core/dtype.hpp"
#include "core/host_tensor.hpp"

namespace wgops::testing {

using Values = std::vector<double>;

inline HostTensor tensor_of(DType dtype, Shape shape, const Values& values) {
  HostTensor tensor({dtype, std::move(shape)});
  REQUIRE(tensor.spec.elements() == values.size());
  for (std::size_t i = 0; i < values.size(); ++i) tensor.set_bits(i, encode(dtype, values[i]));
  return tensor;
}

inline Values values_of(const HostTensor& tensor) {
  Values values(tensor.spec.elements());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = decode(tensor.spec.dtype, tensor.bits(i));
  return values;
}

/// Checks that `body` throws an `E` whose message holds each of `parts`.
template <class E = InvalidArgument, class Body>
void check_refused(const Body& body, std::initializer_list<std::string> parts) {
  try {
    body();
    FAIL_CHECK("nothing was thrown; expected " << *parts.begin());
  } catch (const E& error) {
    const std::string message = error.what();
    for (const std::string& part : parts) {
      CAPTURE(message, part);
      CHECK(message.find(part) != std::string::npos);
    }
  }
}

inline std::string read_file(const std::filesystem::path& path) {
  std::ifstream stream(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

/// Its name has a space and letters outside ASCII, so every test of files covers those.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string pattern = (std::filesystem::temp_directory_path() / "wgops größe XXXXXX").string();
    REQUIRE(::mkdtemp(pattern.data()) != nullptr);
    path_ = pattern;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  std::ptrdiff_t entries() const { return std::distance(std::filesystem::directory_iterator(path_), {}); }

  /// Writes a file, and the folders above it.
  std::filesystem::path add(const std::string& name, const std::string& bytes) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::ofstream(path_ / name, std::ios::binary) << bytes;
    return path_ / name;
  }

 private:
  std::filesystem::path path_;
};

}  // namespace wgops::testing
