// wgpu-native's panics end in abort(). POSIX lets a handler of SIGABRT leave by a jump, and the process then
// lives on. The device is never used again, since its state is unknown.
#include "runtime/abort_guard.hpp"

#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <mutex>

namespace wgops::runtime {
namespace {

thread_local sigjmp_buf* landing = nullptr;
struct sigaction earlier_action;

void on_abort(int number, siginfo_t* info, void* context) {
  // One that another process sends is meant.
  if (landing != nullptr && info->si_pid == getpid()) siglongjmp(*landing, 1);
  if ((earlier_action.sa_flags & SA_SIGINFO) != 0) return earlier_action.sa_sigaction(number, info, context);
  if (earlier_action.sa_handler == SIG_IGN) return;
  if (earlier_action.sa_handler != SIG_DFL) return earlier_action.sa_handler(number);
  std::signal(number, SIG_DFL);
  std::raise(number);
}

/// Holds the handler in place while any thread is in a guarded call, and no longer, for SIGABRT is the
/// host's.
class AbortHandler {
 public:
  AbortHandler() {
    struct sigaction action{};
    action.sa_sigaction = on_abort;
    // The signal stays unblocked, so that a jump has no mask to restore.
    action.sa_flags = SA_SIGINFO | SA_NODEFER;
    const std::scoped_lock lock(mutex);
    if (holders++ == 0) sigaction(SIGABRT, &action, &earlier_action);
  }
  AbortHandler(const AbortHandler&) = delete;
  AbortHandler& operator=(const AbortHandler&) = delete;
  ~AbortHandler() {
    landing = nullptr;
    const std::scoped_lock lock(mutex);
    if (--holders == 0) sigaction(SIGABRT, &earlier_action, nullptr);
  }

 private:
  static inline std::mutex mutex;
  static inline int holders = 0;
};

}  // namespace

bool survives(const std::function<void()>& calls) {
  const AbortHandler handler;
  sigjmp_buf here;
  if (sigsetjmp(here, 0) != 0) return false;
  landing = &here;
  calls();
  return true;
}

}  // namespace wgops::runtime
