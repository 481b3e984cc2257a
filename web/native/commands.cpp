#include "commands.hpp"

#include <utility>
#include <vector>

namespace wgops::web {
namespace {

std::string commands;
std::vector<std::byte> payload;
Waiter waiter;

}  // namespace

void emit(std::string_view command) {
  if (!commands.empty()) commands += ',';
  commands += command;
}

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
  sent = std::exchange(payload, {});
  return fmt::format(R"(,"commands":[{}],"payload":{})", std::exchange(commands, {}), bytes_json(sent));
}

}  // namespace wgops::web
