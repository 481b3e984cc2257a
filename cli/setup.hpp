#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cases/case.hpp"
#include "cases/operands.hpp"
#include "commands.hpp"
#include "io/output_file.hpp"

/// From options to the things that several commands need.
namespace wgops::cli {

/// Splits the `text` that `flag` was given, as NAME=VALUE.
std::pair<std::string, std::string> split_assignment(std::string_view flag, const std::string& text);

/// In lower case, with its dot.
std::string extension_of(const std::string& file);
bool is_picture_name(const std::string& file);

/// `-i`.
std::vector<cases::NamedTensor> read_inputs(const Options& options, Console& console);

/// `--variant` and `--set`.
KernelChoice forced_kernel(const Options& options);

/// Prints the cases' notices. Finding no case is an error.
std::vector<cases::Case> load_cases(const Options& options, Console& console);

/// `limits`, held to `--default-limits` and `--max-binding`.
Limits held_limits(const Options& options, Limits limits);

/// Timing and tuning keep timestamp queries under `--default-limits`. Tuning does not load `--tuning`.
enum class Purpose { running, timing, tuning };

Device open_device(const Options& options, Console& console, Purpose purpose);

/// Nothing for an empty path. Opened before the work, so that a path that cannot be written wastes none.
std::optional<io::OutputFile> open_report(const std::string& path);
void finish_report(io::OutputFile& file, std::string_view text);

}  // namespace wgops::cli
