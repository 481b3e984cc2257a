#include "commands.hpp"

#include <utility>
#include <vector>

namespace wgops::web {
namespace {

std::string commands;
std::vector<std::byte> payload;
std::vector<std::array<double, 4>> dispatches;
Waiter waiter;

void append(std::string_view command) {
  if (!commands.empty()) commands += ',';
  commands += command;
}

void end_dispatches() {
  if (dispatches.empty()) return;
  append(fmt::format(R"(["dispatches",{}])", attach(std::as_bytes(std::span(dispatches)))));
  dispatches.clear();
}

}  // namespace

void emit(std::string_view command) {
  end_dispatches();
  append(command);
}

void emit_dispatch(const std::array<double, 4>& numbers) { dispatches.push_back(numbers); }

std::string attach(std::span<const std::byte> bytes) {
  payload.insert(payload.end(), bytes.begin(), bytes.end());
  return fmt::format("{},{}", payload.size() - bytes.size(), bytes.size());
}

Task<> emit_and_wait(std::string command, std::span<std::byte> result) {
  struct Wait : std::suspend_always {
    void await_suspend(std::coroutine_handle<> coroutine) const { waiter = {coroutine, result}; }

    std::span<std::byte> result;
  };
  emit(command);
  co_await Wait{.result = result};
  co_return {};
}

Waiter take_waiter() { return std::exchange(waiter, {}); }

std::string side_members() {
  static std::vector<std::byte> sent;
  end_dispatches();
  sent = std::exchange(payload, {});
  return fmt::format(R"(,"commands":[{}],"payload":{})", std::exchange(commands, {}), bytes_json(sent));
}

}  // namespace wgops::web
