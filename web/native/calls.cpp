// Calls of an operator or of a model.
#include "requests.hpp"
#include "runtime/call.hpp"

namespace wgops::web {
namespace {

std::vector<Tensor> read_tensors(const Json& list) {
  std::vector<Tensor> tensors;
  tensors.reserve(list.size());
  for (std::size_t i = 0; i < list.size(); ++i) tensors.push_back(held<Tensor>(list.item(i)));
  return tensors;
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

struct Arguments {
  explicit Arguments(const Json& request)
      : inputs(read_tensors(request.at("inputs"))),
        attributes(read_attributes(request.find("attributes"))),
        options{.outputs = read_tensors(request.at("outputs")),
                .kernel = read_kernel(request.find("kernel"))} {
    if (!request.find("model")) {
      callee.op = ops::get_operator(request.at("op").string()).name();
      return;
    }
    const Model& model = held<Model>(request.at("model"));
    NamedTensors named;
    for (const std::string& name : read_names(request.at("names")))
      named.emplace(name, inputs.at(named.size()));
    inputs = runtime::Access::sort_inputs(model, named, attributes);
    callee = runtime::Access::callee(model);
  }

  /// JavaScript has those that it gave.
  std::string new_outputs(const std::vector<Tensor>& outputs) const {
    return options.outputs.empty() ? json_list(outputs, tensor_json) : "[]";
  }

  runtime::Callee callee;
  std::vector<Tensor> inputs;
  Attributes attributes;
  CallOptions options;
};

/// For the page's chart: where each kernel starts, and its operator, unless it is only a map.
std::string stages_json(const kernels::Plan& plan, const graph::Network* network) {
  if (network == nullptr) return "[]";
  return json_list(plan.stages, [&](const kernels::Stage& stage) {
    std::string_view name;
    for (const std::size_t node : stage.nodes) {
      if (const ops::Operator* op = network->nodes[node].op; op->has_kernel) name = op->name();
    }
    return fmt::format(R"({{"first":{},"op":"{}"}})", stage.first_dispatch, name);
  });
}

}  // namespace

Task<std::string> call(Device device, const Json& request) {
  const Arguments given(request);
  const std::vector<Tensor> outputs =
      co_await start_call(device, given.callee, given.inputs, given.attributes, given.options);
  co_return given.new_outputs(outputs);
}

Task<std::string> prepare(Device device, const Json& request) {
  const Arguments given(request);
  if (reads_back(given.callee, given.attributes, given.options))
    fail<Unsupported>("{}: its shapes or branches depend on values, so it cannot be prepared: run it instead",
                      given.callee.op);
  const Prepared prepared = runtime::prepare(device, given.callee, given.inputs, given.attributes,
                                             given.options, runtime::Shaders::specialised);
  const runtime::BoundProgram& bound = *runtime::Access::call(prepared).bound;
  const kernels::Plan& plan = bound.program->plan;
  std::vector<std::string> dispatches;
  for (const kernels::Dispatch& dispatch : plan.dispatches) {
    const std::size_t i = dispatches.size();
    dispatches.push_back(fmt::format("[{},{},{},{}]",
                                     number_of(bound.program->steps[i].pipeline->handle.get()),
                                     number_of(bound.groups[i].get()), dispatch.grid_x, dispatch.grid_y));
  }
  co_return fmt::format(R"({{"id":{},"outputs":{},"variant":{},"dispatches":[{}],"stages":{}}})",
                        hold(prepared), given.new_outputs(prepared.outputs()),
                        json_string(plan.main_stage().variant), fmt::join(dispatches, ","),
                        stages_json(plan, given.callee.network()));
}

}  // namespace wgops::web
