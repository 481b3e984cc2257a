#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cases/case.hpp"

namespace wgops::cases {

inline constexpr std::size_t kMaxCaseFileBytes = std::size_t{64} << 20;
inline constexpr std::size_t kMaxCasesInFile = 100000;
/// Both the names in `tunables` or `tunableSpace`, and the values of one name.
inline constexpr std::size_t kMaxTunables = 64;
inline constexpr std::array<std::string_view, 5> kPresets{"smoke", "model", "edge", "stress", "all"};

struct LoadOptions {
  std::string op;      ///< for files that have no `op` of their own
  std::string filter;  ///< keeps the cases whose name holds this text
  std::string preset;  ///< keeps the cases of this preset or of "all"; empty or "all" keeps every case
  /// Pass `kernels::is_tunable`: other names then get a notice and are dropped. Unset keeps every name.
  std::function<bool(std::string_view)> is_tunable;
  /// Pass `harness::load_onnx_cases`. It gets each `model.onnx` that lies beside `test_data_set_*`, and each
  /// `.onnx` file that is named outright.
  std::function<std::vector<Case>(const std::filesystem::path&)> load_model;
};

/// The cases in files and folders, in order. A path, file or case that is bad comes back as a Case with an
/// `error`, and so does a folder with no case file. Throws only for an unknown `options.op` or
/// `options.preset`.
std::vector<Case> load_cases(std::span<const std::filesystem::path> paths, const LoadOptions& options = {});

/// The same for the text of one file. `file` goes in messages, and may tell the operator.
std::vector<Case> parse_cases(std::string_view text, const std::filesystem::path& file,
                              const LoadOptions& options = {});

/// A file's name or extension, to compare in any letter case.
std::string lower_case(const std::filesystem::path& part);

}  // namespace wgops::cases
