#pragma once

#include <filesystem>
#include <istream>

#include "core/host_tensor.hpp"
#include "io/output_file.hpp"

namespace wgops::io {

/// Reads format versions 1 to 3, in either order and either endianness. The two-byte void type, which is how
/// NumPy saves the bfloat16 of `ml_dtypes`, is bfloat16. Errors name the file.
HostTensor read_npy(const std::filesystem::path& path);
HostTensor read_npy(std::istream& stream);

/// Writes without copying the data. The caller commits.
void write_npy(OutputFile& file, const HostTensor& tensor);

}  // namespace wgops::io
