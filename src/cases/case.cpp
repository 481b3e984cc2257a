#include "cases/case.hpp"

#include <algorithm>

#include "cases/ranges.hpp"
#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "graph/plan.hpp"
#include "reference/graph.hpp"

namespace wgops::cases {

std::string Case::where() const { return name.empty() ? file : fmt::format("{}: case '{}'", file, name); }

void Case::check() const {
  if (error) std::rethrow_exception(error);
}

std::string Case::input_name(std::size_t position) const {
  return network ? network->device_input_names()[position]
                 : operand_name(ops::get_operator(request.op).inputs, position);
}

std::string Case::output_name(std::size_t position) const {
  return network ? network->output_names()[position]
                 : operand_name(ops::get_operator(request.op).outputs, position);
}

std::optional<std::int64_t> Case::index_range(std::size_t input) const {
  const auto extent = [](const Request& gather) {
    const Shape& shape = gather.inputs[0].shape;
    const std::int64_t axis = get_int(gather.attributes, "axis").value_or(0);
    return shape[axis < 0 ? axis + std::ssize(shape) : axis];
  };
  if (!network)
    return request.op.starts_with("ai.onnx.Gather") && input == 1 ? std::optional(extent(request))
                                                                  : std::nullopt;
  for (std::size_t i = 0; i < network->nodes.size(); ++i) {
    const graph::Node& node = network->nodes[i];
    if (!node.op->name().starts_with("Gather") || network->names[node.inputs[1]] != input_name(input))
      continue;
    if (const std::optional<Request> own = graph::resolve(*network, request).requests[i]) return extent(*own);
  }
  return {};
}

bool Case::takes_noise(std::size_t input) const { return !own_inputs && !fill_in_range(*this, input); }

bool Case::has_sums() const {
  return network ? reference::has_sums(*network) : reference::has_sums(request.op);
}

void draw_in_range(Case& test) {
  for (std::size_t i = 0; i < test.inputs.size(); ++i) {
    if (std::holds_alternative<fill::Varied>(test.inputs[i]) ||
        std::holds_alternative<fill::Bits>(test.inputs[i]))
      test.inputs[i] = fill_in_range(test, i).value_or(test.inputs[i]);
  }
}

void use_noise(Case& test) {
  if (test.own_inputs) return;
  for (std::size_t i = 0; i < test.inputs.size(); ++i) {
    if (test.takes_noise(i)) test.inputs[i] = noise_fill(test.request.inputs[i].dtype, i);
  }
  test.outputs.assign(test.outputs.size(), {.allow_nan = true});
}

Case failed_case(std::string file, std::string name) {
  Case test{.file = std::move(file), .name = std::move(name)};
  try {
    with_context(test.where(), [] { throw; });
  } catch (const Error&) {
    test.error = std::current_exception();
  }
  return test;
}

Case make_case(std::string name, Request request, std::uint64_t seed,
               std::shared_ptr<const graph::Network> network) {
  request.outputs = graph::infer(network.get(), request);
  if (!network) request.op = ops::get_operator(request.op).id;
  const bool only_moves = !network && reference::accuracy(request).moves;
  Case test{.name = std::move(name), .request = std::move(request), .network = std::move(network)};
  for (std::size_t i = 0; i < test.request.inputs.size(); ++i) {
    const std::uint64_t own = seed * test.request.inputs.size() + i;
    test.inputs.push_back(only_moves ? Fill(fill::Bits{own}) : Fill(fill::Varied{own}));
  }
  test.outputs.resize(test.request.outputs.size(), {.allow_nan = true});
  draw_in_range(test);
  return test;
}

std::vector<HostTensor> make_inputs(const Case& test) {
  test.check();
  std::vector<HostTensor> inputs;
  inputs.reserve(test.inputs.size());
  for (std::size_t i = 0; i < test.inputs.size(); ++i) {
    inputs.push_back(make_tensor(test.request.inputs[i], test.inputs[i]));
  }
  return inputs;
}

std::vector<HostTensor> expected_outputs(const Case& test, std::span<const HostTensor> inputs) {
  test.check();
  bool all_given = true;
  for (const Expectation& output : test.outputs) all_given = all_given && output.data;
  std::vector<HostTensor> outputs(test.outputs.size());
  if (!all_given)
    outputs = test.network ? reference::evaluate(*test.network, test.request, inputs)
                           : reference::evaluate(test.request, inputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (test.outputs[i].data) outputs[i] = make_tensor(test.request.outputs[i], *test.outputs[i].data);
  }
  return outputs;
}

std::vector<reference::Source> input_sources(const Case& test) {
  std::vector<reference::Source> sources;
  sources.reserve(test.inputs.size());
  for (std::size_t i = 0; i < test.inputs.size(); ++i)
    sources.push_back(make_source(test.request.inputs[i], test.inputs[i]));
  return sources;
}

}  // namespace wgops::cases
