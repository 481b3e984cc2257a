#include <wgops/model.hpp>

#include <algorithm>
#include <cctype>
#include <limits>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "fuzz/choices.hpp"
#include "fuzz/targets.hpp"
#include "graph/plan.hpp"
#include "passes/passes.hpp"

namespace wgops::fuzz {
namespace {

/// Checks the graph, rewrites it and plans it for its declared inputs, with 3 for an extent that is left
/// open.
kernels::Plan plan_declared(Graph graph) {
  const graph::Network checked(std::move(graph));
  require(passes::pack(checked).network.outputs.size() == checked.outputs.size(),
          "packing keeps the outputs");
  const graph::Network network = passes::simplify(checked);
  Request request;
  for (const graph::Input& input : network.inputs) {
    TensorSpec spec{input.dtype};
    for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>(2, ""))) {
      const auto* extent = std::get_if<std::int64_t>(&dimension);
      spec.shape.push_back(extent != nullptr ? *extent : 3);
    }
    if (input.on_host) {
      graph::check_host_input(input, spec);
      request.attributes[input.name] = Ints(spec.elements(), 1);
    } else {
      request.inputs.push_back(std::move(spec));
    }
  }
  // A small largest buffer, or a plan would rightly have thousands of dispatches.
  kernels::Plan plan = graph::make_plan(
      network, request, {.limits = {.max_buffer_bytes = 4 << 20, .max_binding_bytes = 1 << 20}});
  require(plan.outputs.size() == network.outputs.size(), "a plan has the graph's outputs");
  return plan;
}

std::int64_t draw_integer(Choices& draw) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  if (!draw.one_in(8)) return (draw.below(10) + 3) % 10 - 3;
  return draw.pick(std::array<std::int64_t, 6>{kMost, -kMost - 1, 1LL << 31, 1LL << 38, -(1LL << 32), 1000});
}

/// The words that an attribute takes are among those of its summary.
std::string draw_word(Choices& draw, std::string_view summary) {
  std::vector<std::string> words(1);
  for (const char letter : summary) {
    if (std::isalnum(letter) != 0 || letter == '_') {
      words.back() += letter;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  return draw.pick(words);
}

Attribute draw_attribute(Choices& draw, std::string_view summary) {
  const std::int64_t kind = draw.below(5);
  if (kind == 0) return draw_integer(draw);
  if (kind == 1) return draw_word(draw, summary);
  if (kind == 2) return static_cast<double>(draw.real());
  Ints list(draw.below(9));
  for (std::int64_t& item : list) item = draw_integer(draw);
  return kind == 3 ? Attribute(list) : Attribute(Floats(list.begin(), list.end()));
}

TensorSpec draw_spec(Choices& draw) {
  TensorSpec spec{draw.one_in(2) ? draw.pick(all_dtypes()) : DType::float32, Shape(draw.below(6))};
  for (std::int64_t& extent : spec.shape) extent = draw.one_in(16) ? draw.extent() : (draw.below(5) + 1) % 5;
  return spec;
}

Graph::Constant draw_constant(Choices& draw, std::string name) {
  HostTensor tensor(
      {draw.one_in(2) ? draw.pick(all_dtypes()) : DType::int64, Shape(draw.below(3), draw.below(5))});
  for (std::uint64_t i = 0; i < tensor.spec.elements(); ++i)
    tensor.set_bits(i, encode(tensor.spec.dtype, static_cast<double>(draw_integer(draw))));
  if (draw.one_in(64)) tensor.data.resize(draw.below(9));
  return {std::move(name), tensor.spec, tensor.data};
}

/// Mostly well formed, so that the fuzzer gets past the first checks.
Graph draw_graph(Choices& draw) {
  Graph graph;
  std::int64_t names = 0;
  const auto any_name = [&] { return draw.one_in(4) ? "" : fmt::format("t{}", draw.below(names + 4)); };
  const auto new_name = [&] { return draw.one_in(64) ? any_name() : fmt::format("t{}", names++); };
  const auto old_name = [&] {
    return names == 0 || draw.one_in(32) ? any_name() : fmt::format("t{}", names - 1 - draw.below(names));
  };
  for (std::int64_t left = 1 + draw.below(3); left > 0; --left) {
    const TensorSpec spec = draw_spec(draw);
    graph.inputs.push_back(
        {new_name(), spec.dtype, std::vector<Dimension>(spec.shape.begin(), spec.shape.end())});
  }
  for (std::int64_t left = draw.below(4); left > 0; --left)
    graph.constants.push_back(draw_constant(draw, new_name()));
  for (std::int64_t left = 1 + draw.below(6); left > 0; --left) {
    const ops::Operator& op = *draw.pick(ops::all_operators());
    Graph::Node& node = graph.nodes.emplace_back(Graph::Node{std::string(op.id)});
    node.inputs.resize(draw.one_in(2) ? draw.below(7) : op.inputs.size());
    std::ranges::generate(node.inputs, old_name);
    node.outputs.resize(draw.one_in(8) ? draw.below(4) : 1);
    std::ranges::generate(node.outputs, new_name);
    for (const ops::AttributeInfo& attribute : op.attributes) {
      if (draw.one_in(2))
        node.attributes[std::string(attribute.name)] = draw_attribute(draw, attribute.summary);
    }
  }
  graph.outputs.resize(1 + draw.below(2));
  std::ranges::generate(graph.outputs, old_name);
  return graph;
}

}  // namespace

void onnx_model(std::string_view bytes) {
  const std::span<const std::byte> file = std::as_bytes(std::span(bytes));
  Model::describe(file);
  plan_declared(read_onnx(file));
}

void graph_checker(std::string_view bytes) {
  Choices draw(bytes);
  Graph graph = draw_graph(draw);
  Model::describe(graph);
  const kernels::Plan plan = plan_declared(std::move(graph));
  if (!plan.dispatches.empty() && draw.one_in(8)) kernels::render_shader(*plan.dispatches.back().shader_key);
}

}  // namespace wgops::fuzz
