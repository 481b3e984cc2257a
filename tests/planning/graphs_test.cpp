// The plans of whole graphs.
#include <catch2/catch_test_macros.hpp>

#include "graph/plan.hpp"
#include "passes/passes.hpp"

namespace wgops {
namespace {

Graph::Constant zeros(const std::string& name, const Shape& shape) {
  const TensorSpec spec{DType::float32, shape};
  return {name, spec, std::vector<std::byte>(spec.bytes())};
}

/// The nodes of each kernel, after the passes at load.
std::vector<std::vector<std::string>> kernels_of(const Graph& graph, const Shape& x) {
  const graph::Network network = passes::pack(graph::Network(graph)).network;
  const kernels::Plan plan = graph::make_plan(network, {.inputs = {{DType::float32, x}}}, {});
  std::vector<std::vector<std::string>> labels;
  for (const kernels::Stage& stage : plan.stages) {
    labels.emplace_back();
    for (const std::size_t node : stage.nodes) labels.back().push_back(network.nodes.at(node).label);
  }
  return labels;
}

}  // namespace

TEST_CASE("a Concat of convolutions costs no kernel where it is an output") {
  const Graph graph{.inputs = {{"x", DType::float32}},
                    .constants = {zeros("v", {16, 8, 1, 1}), zeros("w", {5, 8, 1, 1})},
                    .nodes = {{"Conv", {"x", "v"}, {"a"}},
                              {"Conv", {"x", "w"}, {"b"}},
                              {"Relu", {"b"}, {"c"}},
                              {"Concat", {"a", "c"}, {"y"}, {{"axis", 1}}}},
                    .outputs = {"y"}};
  CHECK(kernels_of(graph, {2, 8, 20, 20}).size() == 2);
}

TEST_CASE("a kernel names the Conv that a BatchNormalization was folded into") {
  const Graph graph{
      .inputs = {{"x", DType::float32}},
      .constants = {zeros("w", {16, 8, 1, 1}), zeros("s", {16})},
      .nodes = {{"Conv", {"x", "w"}, {"a"}}, {"BatchNormalization", {"a", "s", "s", "s", "s"}, {"y"}}},
      .outputs = {"y"}};
  CHECK(kernels_of(graph, {2, 8, 20, 20}).at(0).at(0) == "Conv 'a'");
}

TEST_CASE("a copy of an input to an output names no node") {
  const Graph graph{
      .inputs = {{"x", DType::float32}}, .nodes = {{"Neg", {"x"}, {"y"}}}, .outputs = {"y", "x"}};
  CHECK(kernels_of(graph, {64}) == std::vector<std::vector<std::string>>{{"Neg 'y'"}, {}});
}

TEST_CASE("a kernel names every product that was joined into it") {
  const Graph graph{
      .inputs = {{"x", DType::float32}},
      .constants = {zeros("v", {32, 32}), zeros("w", {32, 32})},
      .nodes = {{"MatMul", {"x", "v"}, {"a"}}, {"MatMul", {"x", "w"}, {"b"}}, {"Mul", {"a", "b"}, {"y"}}},
      .outputs = {"y"}};
  CHECK(kernels_of(graph, {64, 32}).at(0).at(0) == "MatMul 'a' + MatMul 'b'");
}

}  // namespace wgops
