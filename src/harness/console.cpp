#include "harness/console.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace wgops::harness {
namespace {

std::string printable(std::string_view text) {
  std::string safe(text);
  std::ranges::replace_if(safe, [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7F; }, '?');
  return safe;
}

}  // namespace

void Console::line(std::string_view text) {
  clear_progress();
  out_ << printable(text) << '\n' << std::flush;
}

void Console::notice(std::string_view text) {
  clear_progress();
  err_ << "wgops: " << printable(text) << '\n' << std::flush;
}

void Console::progress(std::size_t index, std::size_t total, std::string_view what) {
  if (terminal_) show(fmt::format("[{}/{}] {}", index + 1, total, what));
}

OnProgress Console::model_progress(std::string name) {
  return [this, name = std::move(name)](const Progress& step) {
    if (!terminal_) return;
    const double done = step.total > 0 ? static_cast<double>(step.done) / static_cast<double>(step.total) : 0;
    show(fmt::format("{:.40}: {} {:.0f}%", name, step.step, 100 * done));
  };
}

void Console::show(std::string_view text) {
  // Short enough not to wrap, which would leave a line behind.
  err_ << fmt::format("\r\x1b[K{:.76}", printable(text.substr(0, text.find('\n')))) << std::flush;
  progress_shown_ = true;
}

void Console::clear_progress() {
  if (progress_shown_) err_ << "\r\x1b[K" << std::flush;
  progress_shown_ = false;
}

std::string describe(const AdapterInfo& adapter) {
  return fmt::format("{} ({}, {}){}", adapter.name, adapter.backend, adapter.driver,
                     adapter.software ? ", a software adapter that runs on the CPU" : "");
}

}  // namespace wgops::harness
