#include "io/signal_cleanup.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <csignal>
#include <mutex>

#include "core/fail.hpp"

namespace wgops::io {
namespace {

/// Static storage, since a handler may neither lock nor meet freed memory.
struct Slot {
  std::atomic<bool> armed;
  std::array<char, PATH_MAX> path;
};

std::array<Slot, 64> slots;
std::mutex arming;

void remove_files_and_end(int number) {
  for (const Slot& slot : slots) {
    if (slot.armed) ::unlink(slot.path.data());
  }
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void install_handlers() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ, SIGABRT}) {
    struct sigaction current{};
    if (::sigaction(number, nullptr, &current) == 0 && current.sa_handler == SIG_DFL) {
      std::signal(number, remove_files_and_end);
    }
  }
}

}  // namespace

RemoveOnSignal::RemoveOnSignal(const std::filesystem::path& path) {
  const std::string& text = path.native();
  if (text.size() >= PATH_MAX) fail("{}: the path is too long", text);
  const std::scoped_lock lock(arming);
  while (slot_ < slots.size() && slots[slot_].armed) ++slot_;
  if (slot_ == slots.size()) fail<Unsupported>("more than {} output files are open", slots.size());
  std::copy_n(text.c_str(), text.size() + 1, slots[slot_].path.begin());
  slots[slot_].armed = true;
  install_handlers();
}

RemoveOnSignal::~RemoveOnSignal() { slots[slot_].armed = false; }

}  // namespace wgops::io
