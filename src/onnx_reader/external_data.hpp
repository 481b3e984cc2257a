#pragma once

#include <filesystem>
#include <string>

namespace wgops::io {

/// The plain file that a tensor's `location` names, with every link resolved. It must lie within the folder
/// of `model`, or be a link to where `model` itself leads, as in Hugging Face's cache.
std::filesystem::path find_external_data(const std::string& location, const std::filesystem::path& model);

}  // namespace wgops::io
