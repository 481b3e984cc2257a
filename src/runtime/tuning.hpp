#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "kernels/plan.hpp"

namespace wgops::runtime {

/// A tuning file's contents, by the adapter's name.
using TuningFile = std::map<std::string, kernels::Tuning, std::less<>>;

/// Throws InvalidArgument, with the file's name, for a file that is missing or damaged.
TuningFile read_tuning_file(const std::filesystem::path& file);
std::string to_json(const TuningFile& contents);

/// The file's entries that this build can use on `adapter`. What is left out gets a notice.
kernels::Tuning usable_tuning(const std::filesystem::path& file, const std::string& adapter,
                              std::vector<std::string>& notices);

}  // namespace wgops::runtime
