#include "kernels/random_call.hpp"

#include "cases/expected.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "kernels/edge_values.hpp"
#include "kernels/random_decomposed.hpp"

namespace wgops::test {
namespace {

constexpr std::uint64_t kMaxConstantElements = 2000;

Request suitable_request(std::string_view op, Random& random, std::int64_t elements) {
  if (has_own_draw(op)) return random_own_request(op, random, elements);
  for (int attempt = 0; attempt < 100000; ++attempt) {
    const TensorSpec x{random_dtype(random), random_filled_shape(random, random.between(1, 4), elements)};
    const std::optional<Request> request = random_request_on(op, x, random, elements);
    if (request && infer_outputs(*request)[0].elements() <= static_cast<std::uint64_t>(8 * elements))
      return *request;
  }
  fail("no random operand suits {}", op);
}

/// Makes `name` of a new input, which is repeated along some axes or reversed along one. Returns its spec.
TensorSpec add_view(Graph& graph, const std::string& name, TensorSpec spec, Random& random) {
  const std::string& source = graph.inputs.emplace_back(Graph::Input{name + "_source", spec.dtype}).name;
  const std::int64_t axis = random.between(0, std::ssize(spec.shape) - 1);
  Graph::Node view{"Expand", {source}, {name}, {{"shape", spec.shape}}};
  if (random.one_in(3)) {
    view.op = "Slice";
    view.attributes = {{"axes", Ints{axis}},
                       {"starts", Ints{-1}},
                       {"ends", Ints{-spec.shape[axis] - 1}},
                       {"steps", Ints{-1}}};
  } else {
    spec.shape[axis] = spec.shape[random.between(0, std::ssize(spec.shape) - 1)] = 1;
  }
  graph.nodes.push_back(view);
  return spec;
}

/// The call as a graph. Small operands after the first are constants or, with `views`, all may be views.
cases::Case as_graph(const cases::Case& call, Random* views = nullptr) {
  Graph graph;
  Graph::Node node{call.request.op, {}, {}, call.request.attributes};
  Request request{std::string(cases::kGraphOp)};
  std::vector<cases::Fill> fills;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const TensorSpec& spec = call.request.inputs[i];
    const bool left_out = i > 0 && call.has_sums() && spec.shape == Shape{0};
    const std::string& name = node.inputs.emplace_back(left_out ? "" : fmt::format("x{:02}", i));
    if (left_out) continue;
    if (views != nullptr && call.takes_noise(i) && !spec.shape.empty() && spec.elements() > 0 &&
        !is_four_bit(spec.dtype) && (i == 0 || views->one_in(2))) {
      request.inputs.push_back(add_view(graph, name, spec, *views));
      fills.push_back(call.inputs[i]);
      continue;
    }
    if (i > 0 && spec.elements() <= kMaxConstantElements) {
      graph.constants.push_back({name, spec, cases::make_tensor(spec, call.inputs[i]).data});
      continue;
    }
    graph.inputs.push_back({name, spec.dtype});
    request.inputs.push_back(spec);
    fills.push_back(call.inputs[i]);
  }
  // The host's operands stay attributes, and leave their places among the inputs empty.
  const std::vector<const ops::AttributeInfo*> places = ops::get_operator(node.op).onnx_inputs();
  for (std::size_t i = 0; i < std::min(places.size(), node.inputs.size()); ++i) {
    if (places[i] != nullptr && places[i]->position > 0)
      node.inputs.emplace(node.inputs.begin() + static_cast<std::ptrdiff_t>(i));
  }
  while (node.outputs.size() < call.outputs.size())
    node.outputs.push_back(fmt::format("y{}", node.outputs.size()));
  graph.outputs = node.outputs;
  graph.nodes.push_back(node);
  cases::Case test = cases::make_case(call.name, request, 0, std::make_shared<const graph::Network>(graph));
  test.inputs = fills;
  for (std::size_t i = 0; i < test.outputs.size() && !call.has_sums(); ++i) {
    const cases::Tolerance own = cases::tolerance_for(call, i);
    if (!own.bitwise)
      test.outputs[i] = {.tolerance = own.absolute, .relative_tolerance = own.relative, .allow_nan = true};
  }
  return test;
}

}  // namespace

cases::Case random_call(std::string_view op, Random& random, std::int64_t elements, bool constants) {
  cases::Case test = cases::make_case("random", suitable_request(op, random, elements));
  const reference::Accuracy accuracy = reference::accuracy(test.request);
  // A sum of the largest floats overflows or not by its order, which is free.
  const bool sums = accuracy.of_inputs > 0 || accuracy.by_element;
  for (std::size_t i = 0; i < test.inputs.size() && !accuracy.moves && !has_own_draw(op); ++i) {
    const DType dtype = test.request.inputs[i].dtype;
    if (test.takes_noise(i) && !(sums && is_float(dtype))) test.inputs[i] = edge_fill(dtype, random);
  }
  return constants ? as_graph(test) : test;
}

cases::Case random_call_on_views(std::string_view op, Random& random, std::int64_t elements) {
  return as_graph(random_call(op, random, elements, false), &random);
}

}  // namespace wgops::test
