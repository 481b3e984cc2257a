#pragma once

#include <wgops/model.hpp>

#include <cstddef>
#include <ostream>
#include <string>
#include <string_view>

namespace wgops::harness {

/// Where a run reports. Results go to `out`; notices, errors and progress to `err`.
class Console {
 public:
  /// Progress shows only on a `terminal`, since it rewrites its line.
  Console(std::ostream& out, std::ostream& err, bool terminal) : out_(out), err_(err), terminal_(terminal) {}
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { clear_progress(); }

  /// Each of these ends the line, and keeps control characters in users' text from reaching the terminal.
  void line(std::string_view text = {});
  void notice(std::string_view text);
  /// `index` counts from 0.
  void progress(std::size_t index, std::size_t total, std::string_view what);
  /// Shows a model's slow steps. It refers to this console.
  OnProgress model_progress(std::string name);

 private:
  void show(std::string_view text);
  void clear_progress();

  std::ostream& out_;
  std::ostream& err_;
  bool terminal_;
  bool progress_shown_ = false;
};

/// "NAME (BACKEND, DRIVER)", and that it is software if it is.
std::string describe(const AdapterInfo& adapter);

}  // namespace wgops::harness
