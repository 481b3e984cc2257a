// Models that the host must look into while they run.
#include <catch2/catch_test_macros.hpp>

#include "runtime/support.hpp"

using namespace wgops;
using namespace wgops::testing;

namespace {

Graph::Subgraph subgraph(const std::string& name, Graph graph) {
  return {name, std::make_shared<const Graph>(std::move(graph))};
}

/// Doubles x while it is under the limit, which the body takes from outside.
Graph doubling() {
  const Graph body{.inputs = {{"trip", DType::int64}, {"going", DType::boolean}, {"v", DType::int32}},
                   .nodes = {{"Add", {"v", "v"}, {"twice"}}, {"Less", {"twice", "limit"}, {"more"}}},
                   .outputs = {"more", "twice", "v"}};
  return {.inputs = {{"x", DType::int32}, {"limit", DType::int32}},
          .nodes = {{"Less", {"x", "limit"}, {"start"}},
                    {.op = "Loop",
                     .inputs = {"", "start", "x"},
                     .outputs = {"last", "all"},
                     .name = "doubler",
                     .graph_attributes = {subgraph("body", body)}}},
          .outputs = {"last", "all"}};
}

/// Ifs within Ifs: -x if c holds, and else x.
Graph nested(int depth) {
  const std::string y = "y" + std::to_string(depth);
  if (depth == 0) return {.nodes = {{"Neg", {"x"}, {y}}}, .outputs = {y}};
  const Graph same{.nodes = {{"Identity", {"x"}, {"same"}}}, .outputs = {"same"}};
  return {.nodes = {{.op = "If",
                     .inputs = {"c"},
                     .outputs = {y},
                     .graph_attributes = {subgraph("then_branch", nested(depth - 1)),
                                          subgraph("else_branch", same)}}},
          .outputs = {y}};
}

}  // namespace

TEST_CASE("shapes follow the values of each run") {
  const Device gpu;
  const Model model(gpu, {.inputs = {{"x", DType::int32}},
                          .nodes = {{"NonZero", {"x"}, {"places"}},
                                    {"Gather", {"x", "places"}, {"kept"}},
                                    {"ReduceSum", {"x"}, {"sum"}},
                                    {"Cast", {"sum"}, {"times"}, {{"to", "int64"}}},
                                    {"Tile", {"sum", "times"}, {"tiled"}}},
                          .outputs = {"kept", "tiled"}});
  for (const Words& x : {Words{0, 2, 0, 1}, Words{0, 0, 0, 0}, Words{1, 1, 1, 4}, Words{3, 0, 0, 0}}) {
    const std::vector<Tensor> outputs = model.run({{"x", upload(gpu, x, {4})}});
    Words kept = x;
    std::erase(kept, 0);
    const std::int32_t sum = std::reduce(x.begin(), x.end());
    CHECK(outputs[0].download<std::int32_t>() == kept);
    CHECK(outputs[1].download<std::int32_t>() == Words(sum, sum));
  }
  // A prepared call keeps its outputs, so their shapes must stay.
  const Tensor x = upload(gpu, Words{1, 1}, {2});
  const Prepared call = model.prepare({{"x", x}});
  const Words other{1, 0};
  x.write(std::as_bytes(std::span(other)));
  check_refused([&] { call.run(); }, {"kept", "int32[1, 2]", "int32[1, 1]"});
}

TEST_CASE("a Loop runs until its condition fails, and no longer than the limit on trips") {
  const Device gpu;
  const auto run = [&](const Model& model, std::int32_t x) {
    return model.run({{"x", upload(gpu, Words{x}, {})}, {"limit", upload(gpu, Words{40}, {})}});
  };
  const Model model(gpu, doubling(), {.max_loop_trips = 4});
  const std::vector<Tensor> outputs = run(model, 3);
  CHECK(outputs[0].download<std::int32_t>() == Words{48});
  CHECK(outputs[1].download<std::int32_t>() == Words{3, 6, 12, 24});
  CHECK(run(model, 50)[1].shape() == Shape{0});
  check_refused<Unsupported>([&] { run(model, 0); }, {"doubler", "max_loop_trips", "4"});
  CHECK(run(Model(gpu, doubling()), 1)[1].shape() == Shape{6});
}

TEST_CASE("subgraphs nest up to a limit") {
  const Device gpu;
  const auto model_of = [&](int depth) {
    Graph graph = nested(depth);
    graph.inputs = {{"x", DType::int32}, {"c", DType::boolean}};
    return Model(gpu, graph);
  };
  const Model deep = model_of(32);
  for (const std::uint8_t holds : {1, 0}) {
    const Tensor c = gpu.upload(std::as_bytes(std::span(&holds, 1)), {DType::boolean});
    CHECK(deep.run({{"x", upload(gpu, Words{5}, {1})}, {"c", c}})[0].download<std::int32_t>() ==
          Words{holds != 0 ? -5 : 5});
  }
  check_refused<Unsupported>([&] { model_of(34); }, {"32"});
}
