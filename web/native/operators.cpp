// What the package asks of the planner.
#include <algorithm>
#include <map>

#include "bridge.hpp"
#include "core/graph_json.hpp"
#include "graph/plan.hpp"
#include "kernels/plan_json.hpp"
#include "ops/host_operand.hpp"
#include "ops/operand_names.hpp"
#include "passes/passes.hpp"

namespace wgops::web {
namespace {

std::map<std::int64_t, graph::Network> networks;
kernels::Plan last_plan;

Limits read_limits(const Json& limits) {
  const auto count = [&](std::string_view name) {
    return static_cast<std::uint32_t>(limits.at(name).integer());
  };
  return {.max_buffer_bytes = static_cast<std::uint64_t>(limits.at("maxBufferSize").integer()),
          .max_binding_bytes = static_cast<std::uint64_t>(limits.at("maxStorageBufferBindingSize").integer()),
          .binding_alignment = count("minStorageBufferOffsetAlignment"),
          .max_workgroup_bytes = count("maxComputeWorkgroupStorageSize"),
          .max_workgroup_size =
              std::min(count("maxComputeInvocationsPerWorkgroup"), count("maxComputeWorkgroupSizeX")),
          .max_workgroups = count("maxComputeWorkgroupsPerDimension"),
          .max_storage_buffers = count("maxStorageBuffersPerShaderStage")};
}

void read_operands(const Json& list, ops::Specs& specs, std::vector<kernels::Placement>& places) {
  for (std::size_t i = 0; i < list.size(); ++i) {
    const Json operand = list.item(i);
    specs.push_back(read_spec(operand));
    places.push_back({static_cast<int>(operand.at("buffer").integer()),
                      static_cast<std::uint64_t>(operand.at("offset").integer()),
                      static_cast<std::uint64_t>(operand.at("capacity").integer())});
  }
}

KernelChoice read_kernel(const std::optional<Json>& kernel) {
  KernelChoice choice;
  if (!kernel) return choice;
  if (const auto variant = kernel->find("variant")) choice.variant = variant->string();
  if (const auto tunables = kernel->find("tunables")) {
    for (const std::string& name : tunables->keys()) choice.tunables[name] = tunables->at(name).integer();
  }
  return choice;
}

std::string plan(const Json& given) {
  const graph::Network* network =
      given.find("network") ? &networks.at(given.at("network").integer()) : nullptr;
  Request request{.op = network != nullptr ? "" : given.at("op").string(),
                  .attributes = read_attributes(given.find("attributes"))};
  kernels::Target target{.limits = read_limits(given.at("limits")),
                         .prepared = given.at("prepared").flag(),
                         .kernel = read_kernel(given.find("kernel"))};
  read_operands(given.at("inputs"), request.inputs, target.inputs);
  read_operands(given.at("outputs"), request.outputs, target.outputs);
  last_plan = graph::shares_input(network, request, target)
                  ? kernels::Plan{.outputs = infer_outputs(request), .shares_input = true}
                  : graph::make_plan(network, request, target);

  // A model's own constants are numbered, so that its plans share their buffers.
  std::map<const HostTensor*, std::string> weights;
  for (std::size_t i = 0; network != nullptr && i < network->constants.size(); ++i)
    weights.emplace(network->constants[i].second.get(), fmt::to_string(i));
  const auto refer_to = [&](const HostTensor& constant) {
    return fmt::format(R"({{"weight":{},"bytes":{}}})", weights.try_emplace(&constant, "null").first->second,
                       bytes_json(constant.data));
  };
  return fmt::format(R"({{"plan":{},"sharesInput":{}}})", kernels::to_json_by_reference(last_plan, refer_to),
                     last_plan.shares_input);
}

std::string load_network(const Json& given) {
  graph::Network network(graph_from_json(given, [](const Json& constant, const TensorSpec& /*spec*/) {
    const std::span<const std::byte> bytes = bytes_of(constant);
    return std::vector(bytes.begin(), bytes.end());
  }));
  network = passes::simplify(std::move(network));
  const auto serial = static_cast<std::int64_t>(network.serial);
  const std::string inputs = json_list(network.inputs, [](const graph::Input& input) {
    return fmt::format(R"({{"name":{},"onHost":{}}})", json_string(input.name), input.on_host);
  });
  networks.emplace(serial, std::move(network));
  return fmt::format(R"({{"serial":{},"inputs":{}}})", serial, inputs);
}

/// Sorts a call's operands by their names. An optional one that is left out before another is null.
std::string match_operands(const Json& given) {
  const ops::Operator& op = ops::get_operator(given.at("op").string());
  const std::vector<std::string> names = read_names(given.at("names"));
  const std::string on_device = json_list(ops::match_inputs(op, names), [&](std::size_t position) {
    return position < names.size() ? json_string(names[position]) : "null";
  });
  std::vector<std::string> on_host;
  std::ranges::copy_if(names, std::back_inserter(on_host),
                       [&](const std::string& name) { return find_host_operand(op, name) != nullptr; });
  return fmt::format(R"({{"onDevice":{},"onHost":{}}})", on_device, json_list(on_host, json_string));
}

/// The attributes that a call's host operands stand for. Strings keep the numbers that JSON would lose.
std::string host_attributes(const Json& given) {
  const ops::Operator& op = ops::get_operator(given.at("op").string());
  const Json operands = given.at("operands");
  Attributes attributes;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Json operand = operands.item(i);
    HostTensor tensor(read_spec(operand));
    std::ranges::copy(bytes_of(operand), tensor.data.begin());
    add_host_operand(attributes, *find_host_operand(op, operand.at("name").string()), tensor);
  }
  return json_object(attributes, [](const Attribute& value) {
    if (const auto* ints = std::get_if<Ints>(&value))
      return json_list(*ints, [](std::int64_t number) { return fmt::format(R"("{}")", number); });
    if (const auto* floats = std::get_if<Floats>(&value))
      return json_list(*floats, [](double number) { return fmt::format(R"("{:.17e}")", number); });
    return json_attribute(value);
  });
}

/// The position of each of a call's declared outputs.
std::string match_outputs(const Json& given) {
  const ops::Operator& op = ops::get_operator(given.at("op").string());
  return json_list(read_names(given.at("names")),
                   [&](const std::string& name) { return fmt::to_string(ops::output_position(op, name)); });
}

std::string name_output(const Json& given) {
  const ops::Operator& op = ops::get_operator(given.at("op").string());
  return json_list(ops::output_names(op, static_cast<std::size_t>(given.at("position").integer())),
                   json_string);
}

}  // namespace

std::string answer(std::string_view method, const Json& request) {
  if (method == "plan") return plan(request);
  if (method == "shader") return json_string(kernels::render_shader(request.at("key").string()));
  if (method == "operator") return json_string(ops::get_operator(request.at("op").string()).id);
  if (method == "operators")
    return json_list(ops::all_operators(), [](const ops::Operator* op) { return json_string(op->id); });
  if (method == "match") return match_operands(request);
  if (method == "outputs") return match_outputs(request);
  if (method == "names") return name_output(request);
  if (method == "attributes") return host_attributes(request);
  if (method == "load") return load_network(request);
  if (method != "unload") fail("there is no method '{}'", method);
  last_plan = {};
  return fmt::to_string(networks.erase(request.at("network").integer()));
}

}  // namespace wgops::web
