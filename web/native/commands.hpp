#pragma once

#include <wgops/device.hpp>

#include <array>
#include <coroutine>
#include <span>

#include "bridge.hpp"
#include "core/task.hpp"

/// The library's runtime runs here as it does natively, but its WebGPU calls become a flat list of commands,
/// which goes out with each reply. web/src/commands.ts says what each one means.
namespace wgops::web {

/// `command` is a JSON list.
void emit(std::string_view command);
/// The pipeline, the bind group and the grid. A run of dispatches is one command, with their numbers in the
/// payload.
void emit_dispatch(const std::array<double, 4>& numbers);
/// Copies bytes into the payload that goes out with the commands, and gives `OFFSET,SIZE`.
std::string attach(std::span<const std::byte> bytes);

/// A coroutine that waits for the result of the last command.
struct Waiter {
  std::coroutine_handle<> coroutine = {};
  std::span<std::byte> result = {};
};

/// Emits the command, and is done once JavaScript has put its result in `result`.
Task<> emit_and_wait(std::string command, std::span<std::byte> result);
/// The one that this request has left waiting, if any.
Waiter take_waiter();

Device open_device(const Limits& limits);
/// Tells the runtime that all which it has submitted has finished.
void note_finished(WGPUDevice device);
/// A buffer by its number in the commands. If it is new, it is the request's first source.
Tensor view(const Device& device, const Json& buffer, const TensorSpec& spec, std::uint64_t offset);

// Their numbers in the commands.
std::int64_t number_of(WGPUBuffer buffer);
std::int64_t number_of(WGPUBindGroup group);
std::int64_t number_of(WGPUComputePipeline pipeline);

}  // namespace wgops::web
