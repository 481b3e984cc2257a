#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>
#include <variant>

namespace wgops {

/// A coroutine that starts at once. Work that waits for a file or for the GPU is written as one, since a
/// browser cannot block. Natively every wait does block, so a task is done when its call returns.
template <class Result = std::monostate>
class [[nodiscard]] Task {
 public:
  struct promise_type {
    Task get_return_object() { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_never initial_suspend() noexcept { return {}; }
    auto final_suspend() noexcept {
      struct ResumeWaiter : std::suspend_always {
        std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
          return self.promise().waiter;
        }
      };
      return ResumeWaiter{};
    }
    void return_value(Result value) { result.emplace(std::move(value)); }
    void unhandled_exception() { error = std::current_exception(); }

    std::optional<Result> result = {};
    std::exception_ptr error = {};
    std::coroutine_handle<> waiter = std::noop_coroutine();
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Task& operator=(Task&&) = delete;
  ~Task() {
    if (handle_) handle_.destroy();
  }

  bool done() const { return handle_.done(); }
  /// Once it is done: its result, or what it threw.
  Result get() {
    if (handle_.promise().error) std::rethrow_exception(handle_.promise().error);
    return std::move(*handle_.promise().result);
  }

  /// Awaits it, and leaves the outcome to `get`.
  auto finished() const {
    struct Finished {
      bool await_ready() const { return handle.done(); }
      void await_suspend(std::coroutine_handle<> waiter) const { handle.promise().waiter = waiter; }
      void await_resume() const {}

      std::coroutine_handle<promise_type> handle;
    };
    return Finished{handle_};
  }

  bool await_ready() const { return done(); }
  void await_suspend(std::coroutine_handle<> waiter) const { finished().await_suspend(waiter); }
  Result await_resume() { return get(); }

 private:
  explicit Task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

}  // namespace wgops
