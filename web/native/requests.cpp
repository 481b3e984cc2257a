// What the package asks of the runtime.
#include "requests.hpp"

#include <algorithm>
#include <map>

#include "operators.hpp"
#include "runtime/transfer.hpp"
#include "sources.hpp"

namespace wgops::web {
namespace {

Limits read_limits(const Json& limits) {
  const auto bytes = [&](std::string_view name) {
    return static_cast<std::uint64_t>(limits.at(name).integer());
  };
  const auto count = [&](std::string_view name) { return static_cast<std::uint32_t>(bytes(name)); };
  // A tensor in JavaScript lies in one buffer.
  return {.max_buffer_bytes = std::min(bytes("maxBufferSize"), runtime::kSegmentBytes),
          .max_binding_bytes = bytes("maxStorageBufferBindingSize"),
          .binding_alignment = count("minStorageBufferOffsetAlignment"),
          .max_workgroup_bytes = count("maxComputeWorkgroupStorageSize"),
          .max_workgroup_size =
              std::min(count("maxComputeInvocationsPerWorkgroup"), count("maxComputeWorkgroupSizeX")),
          .max_workgroups = count("maxComputeWorkgroupsPerDimension"),
          .max_storage_buffers = count("maxStorageBuffersPerShaderStage")};
}

Tensor view_buffer(const Device& device, const Json& request) {
  // The runtime must know a buffer of its own when it comes back.
  const Json buffer = request.at("buffer");
  if (const std::int64_t number = buffer.at("number").integer(); number > 0) {
    for (const auto& [id, object] : handles) {
      const auto* tensor = std::get_if<Tensor>(&object);
      if (tensor != nullptr && number_of(runtime::Access::state(*tensor).buffer->handle.get()) == number)
        tensor->buffer();
    }
  }
  return view(device, buffer, read_spec(request), request.at("offset").integer());
}

/// Answers a request that never waits. Nothing for another method.
std::optional<std::string> answer_at_once(std::string_view method, const Device& device,
                                          const Json& request) {
  if (method == "empty") return tensor_json(device.empty(read_spec(request)));
  if (method == "view") return tensor_json(view_buffer(device, request));
  if (method == "upload") {
    HostTensor tensor;
    tensor.spec = read_spec(request);
    tensor.remote = remote_bytes(0, 0);
    return tensor_json(runtime::upload(device, tensor));
  }
  if (method == "run") {
    held<Prepared>(request.at("prepared")).run();
  } else if (method == "recorded") {
    for (const auto& buffer : runtime::Access::call(held<Prepared>(request.at("prepared"))).operands.buffers)
      buffer->reusable = false;
  } else if (method == "expose") {
    held<Tensor>(request.at("tensor")).buffer();
  } else if (method == "forget") {
    runtime::Context& context = *runtime::Access::context(device);
    context.bindings.forget_all();
    context.programs.forget_buffers();
    context.buffers.distrust();
    context.constants.drop_expired();
  } else if (method != "release") {
    return {};
  }
  return "null";
}

/// Its answer, or else its number.
std::string progress_of(std::int64_t id) {
  auto& job = std::get<Job>(handles.at(id));
  job.waiter = take_waiter();
  if (!job.answer.done()) return fmt::format(R"({{"job":{}}})", id);
  return std::get<Job>(handles.extract(id).mapped()).answer.get();
}

std::string answer_on_device(std::string_view method, const Device& device, const Json& request) {
  if (std::optional<std::string> value = answer_at_once(method, device, request)) return *value;
  if (method == "resume") {
    const Waiter waiter = held<Job>(request.at("job")).waiter;
    const std::span<const std::byte> result = bytes_of(request.at("result"));
    if (result.size() != waiter.result.size())
      fail("got {} bytes, but waited for {}", result.size(), waiter.result.size());
    std::ranges::copy(result, waiter.result.begin());
    waiter.coroutine.resume();
    return progress_of(request.at("job").integer());
  }
  static const std::map<std::string_view, decltype(&call)> jobs{{"call", call},
                                                                {"prepare", prepare},
                                                                {"buildModel", build_model},
                                                                {"loadModel", load_model},
                                                                {"loadGenerator", load_generator},
                                                                {"stepGenerator", step_generator}};
  return progress_of(hold(Job{jobs.at(method)(device, request)}));
}

}  // namespace

std::string answer(std::string_view method, const Json& request) {
  if (method == "open") return fmt::to_string(hold(open_device(read_limits(request.at("limits")))));
  if (!request.find("device")) return answer_on_operators(method, request);
  // The garbage collector may release a device before its last tensors.
  const std::optional<Device> known = handles.contains(request.at("device").integer())
                                          ? std::optional(held<Device>(request.at("device")))
                                          : std::nullopt;
  const Json released = request.at("released");
  for (std::size_t i = 0; i < released.size(); ++i) handles.erase(released.item(i).integer());
  if (!known) return "null";
  const Device& device = *known;
  if (request.at("idle").integer() != 0) note_finished(runtime::Access::context(device)->gpu->device());
  // Every reply's commands end submitted, so that JavaScript keeps no encoder open.
  try {
    std::string value = answer_on_device(method, device, request);
    device.flush();
    return value;
  } catch (...) {
    device.flush();
    throw;
  }
}

}  // namespace wgops::web
