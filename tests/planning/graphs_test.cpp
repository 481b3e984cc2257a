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

Graph::Constant indices(const std::string& name, const Ints& values) {
  const std::span bytes = std::as_bytes(std::span(values));
  return {name, {DType::int64, {std::ssize(values)}}, {bytes.begin(), bytes.end()}};
}

kernels::Plan prepared_plan(const Graph& graph, const std::vector<TensorSpec>& inputs,
                            const kernels::Tuning& tuning = {}) {
  return graph::make_plan(graph::Network(graph), {.inputs = inputs}, {.prepared = true, .tuning = &tuning});
}

/// The shader of a graph that is one dispatch.
std::string only_shader(const Graph& graph, const TensorSpec& x) {
  const kernels::Plan plan = prepared_plan(graph, {x});
  REQUIRE(plan.dispatches.size() == 1);
  return kernels::render_shader(*plan.dispatches[0].shader_key);
}

}  // namespace

TEST_CASE("a Gather by evenly spaced constants is a Slice") {
  const TensorSpec picture{DType::uint8, {480, 640, 3}};
  const Graph gathered{.inputs = {{"x", picture.dtype}},
                       .constants = {indices("i", {2, 1, 0})},
                       .nodes = {{"Gather", {"x", "i"}, {"y"}, {{"axis", 2}}}},
                       .outputs = {"y"}};
  const Attributes reversed{{"starts", Ints{-1}}, {"ends", Ints{-4}}, {"axes", Ints{2}}, {"steps", Ints{-1}}};
  const Graph sliced{
      .inputs = gathered.inputs, .nodes = {{"Slice", {"x"}, {"y"}, reversed}}, .outputs = {"y"}};
  CHECK(only_shader(gathered, picture) == only_shader(sliced, picture));
}

TEST_CASE("a function before a reflecting Pad is computed once, as it is after one") {
  const TensorSpec x{DType::float16, {16, 200, 200}};
  const Attributes pads{{"pads", Ints{0, 2, 2, 0, 2, 2}}, {"mode", "reflect"}};
  const Graph before{.inputs = {{"x", x.dtype}},
                     .nodes = {{"Tanh", {"x"}, {"a"}}, {"Pad", {"a"}, {"y"}, pads}},
                     .outputs = {"y"}};
  const Graph after{.inputs = before.inputs,
                    .nodes = {{"Pad", {"x"}, {"a"}, pads}, {"Tanh", {"a"}, {"y"}}},
                    .outputs = {"y"}};
  CHECK(only_shader(before, x) == only_shader(after, x));
}

TEST_CASE("a Gather computes only the long rows that it takes, and stores a function of short ones first") {
  const Graph graph{.inputs = {{"x", DType::float32}, {"i", DType::int64}},
                    .nodes = {{"Exp", {"x"}, {"a"}}, {"Gather", {"a", "i"}, {"y"}}},
                    .outputs = {"y"}};
  const auto stages = [&](std::int64_t width, std::int64_t taken) {
    return prepared_plan(graph, {{DType::float32, {1000, width}}, {DType::int64, {taken}}}).stages.size();
  };
  CHECK(stages(32, 1000) == 1);
  CHECK(stages(31, 1000) == 2);
  CHECK(stages(32, 1001) == 2);
}

TEST_CASE("a tuning of one kernel does not change the choice of the next") {
  const Graph graph{.inputs = {{"a", DType::float32}, {"b", DType::float16}},
                    .nodes = {{"Transpose", {"a"}, {"p"}}, {"Transpose", {"b"}, {"q"}}},
                    .outputs = {"p", "q"}};
  const std::vector<TensorSpec> inputs{{DType::float32, {512, 512}}, {DType::float16, {512, 512}}};
  const kernels::Plan usual = prepared_plan(graph, inputs);
  const kernels::Plan tuned =
      prepared_plan(graph, inputs, {{usual.stages.at(0).kind, {"permute_blocks", {{"READ_BYTES", 4}}}}});
  CHECK(*tuned.dispatches.at(0).shader_key != *usual.dispatches.at(0).shader_key);
  CHECK(*tuned.dispatches.at(1).shader_key == *usual.dispatches.at(1).shader_key);
}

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
