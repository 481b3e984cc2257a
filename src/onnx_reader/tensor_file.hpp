#pragma once

#include <filesystem>

#include "core/host_tensor.hpp"

namespace wgops::io {

/// A file that holds one TensorProto, as in `test_data_set_0/input_0.pb`.
HostTensor read_tensor_proto(const std::filesystem::path& path);

}  // namespace wgops::io
