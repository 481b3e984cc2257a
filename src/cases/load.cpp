#include "cases/load.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <iterator>
#include <set>

#include "core/fail.hpp"
#include "ops/operator.hpp"

namespace wgops::cases {
namespace {

namespace fs = std::filesystem;

/// Stops just past the limit, since a pipe or a device has no size to check first.
std::string read_text(const fs::path& path) {
  std::ifstream stream(path, std::ios::binary);
  if (!stream) fail("cannot read: {}", std::generic_category().message(errno));
  std::string text;
  std::array<char, 1 << 16> block{};
  while (stream && text.size() <= kMaxCaseFileBytes) {
    stream.read(block.data(), block.size());
    text.append(block.data(), stream.gcount());
  }
  if (stream.bad()) fail("cannot read: {}", std::generic_category().message(errno));
  return text;
}

std::vector<fs::path> sorted_entries(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    // Hidden files are editors' and archivers' leavings, such as ._tile.json.
    if (!entry->path().filename().string().starts_with('.')) entries.push_back(entry->path());
  }
  if (error) fail("cannot read: {}", error.message());
  std::ranges::sort(entries);
  return entries;
}

bool is_case_file(const fs::path& path) {
  const std::string name = lower_case(path.filename());
  return name.ends_with(".json") && name != "manifest.json" && name != "metadata.json";
}

class Loader {
 public:
  explicit Loader(const LoadOptions& options) : options_(options) {}

  void add_named(const fs::path& path) {
    visited_.clear();
    files_ = 0;
    add(path, true);
  }

  std::vector<Case> take() { return std::move(cases_); }

 private:
  void add(const fs::path& path, bool named) {
    try {
      std::error_code ignored;
      if (fs::is_directory(path, ignored)) {
        add_folder(path);
        if (named && files_ == 0) add_pasted(path);
        if (named && files_ == 0) fail("the folder holds no case file");
      } else if (named && lower_case(path.extension()) == ".onnx") {
        add_model(path);
      } else if (named || (is_case_file(path) && !fs::is_other(path, ignored))) {
        ++files_;
        std::ranges::move(parse_cases(read_text(path), path, options_), std::back_inserter(cases_));
      }
    } catch (const Error&) {
      cases_.push_back(failed_case(path.string()));
    }
  }

  /// Files copied from a web page tend to be saved as text.
  void add_pasted(const fs::path& folder) {
    for (const fs::path& path : sorted_entries(folder)) {
      if (lower_case(path.extension()) == ".txt") add(path, true);
    }
  }

  void add_folder(const fs::path& folder) {
    std::error_code ignored;
    // Symbolic links can form a loop.
    if (!visited_.insert(fs::canonical(folder, ignored)).second) return;
    const std::vector<fs::path> entries = sorted_entries(folder);
    const auto is_data_set = [](const fs::path& path) {
      return path.filename().string().starts_with("test_data_set_");
    };
    const auto model = std::ranges::find(entries, "model.onnx",
                                         [](const fs::path& path) { return lower_case(path.filename()); });
    if (model != entries.end() && std::ranges::any_of(entries, is_data_set)) return add_model(*model);
    for (const fs::path& entry : entries) add(entry, false);
  }

  void add_model(const fs::path& model) {
    ++files_;
    if (!options_.load_model) fail<Unsupported>("this program reads no ONNX models");
    // A model has no preset.
    if (!options_.preset.empty() && options_.preset != "all") return;
    for (Case& test : options_.load_model(model)) {
      if (test.name.empty() || test.name.find(options_.filter) != std::string::npos)
        cases_.push_back(std::move(test));
    }
  }

  const LoadOptions& options_;
  std::vector<Case> cases_;
  std::set<fs::path> visited_;
  std::size_t files_ = 0;
};

}  // namespace

std::string lower_case(const fs::path& part) {
  std::string text = part.string();
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

std::vector<Case> load_cases(std::span<const fs::path> paths, const LoadOptions& options) {
  if (!options.op.empty()) ops::get_operator(options.op);
  if (!options.preset.empty() && std::ranges::count(kPresets, options.preset) == 0) {
    fail("unknown preset '{}'; the presets are {}", options.preset, fmt::join(kPresets, ", "));
  }
  Loader loader(options);
  for (const fs::path& path : paths) loader.add_named(path);
  return loader.take();
}

}  // namespace wgops::cases
