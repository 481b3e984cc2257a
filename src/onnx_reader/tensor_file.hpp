#pragma once

#include <filesystem>
#include <string>
#include <utility>

#include "core/host_tensor.hpp"

/// Files that hold one TensorProto, as `test_data_set_0/input_0.pb` does.
namespace wgops::io {

/// With the name that the file gives it, which may be empty.
std::pair<std::string, HostTensor> read_named_tensor_proto(const std::filesystem::path& path);

inline HostTensor read_tensor_proto(const std::filesystem::path& path) {
  return read_named_tensor_proto(path).second;
}

/// Throws Unsupported if such a file cannot hold the tensor.
void check_tensor_proto(const TensorSpec& spec);
std::string tensor_proto_bytes(const std::string& name, const HostTensor& tensor);

}  // namespace wgops::io
