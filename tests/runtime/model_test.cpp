#include <catch2/catch_test_macros.hpp>

#include "runtime/context.hpp"
#include "runtime/support.hpp"

using namespace wgops;
using namespace wgops::testing;

namespace {

template <class T>
Graph::Constant constant(const std::string& name, const std::vector<T>& values, const Shape& shape) {
  const auto bytes = std::as_bytes(std::span(values));
  return {name, {dtype_of<T>(), shape}, {bytes.begin(), bytes.end()}};
}

/// (N, 6) to (2 N, 3) by arithmetic on the shape, plus a row of weights.
Graph halving() {
  return {.inputs = {{"x", DType::int32, {{"N", 6}}}},
          .constants = {constant("scale", Ints{2, 1}, {2}), constant("divisor", Ints{1, 2}, {2}),
                        constant("row", Words{100, 200, 300}, {3})},
          .nodes = {{"Shape", {"x"}, {"extents"}},
                    {"Mul", {"extents", "scale"}, {"scaled"}},
                    {"Div", {"scaled", "divisor"}, {"shape"}},
                    {"Reshape", {"x", "shape"}, {"rows"}},
                    {"Add", {"rows", "row"}, {"y"}}},
          .outputs = {"y"}};
}

/// Each Gather needs its data in memory.
Graph gathers(int count) {
  Graph graph{.inputs = {{"t0", DType::int32}, {"order", DType::int32}},
              .outputs = {"t" + std::to_string(count)}};
  for (int i = 0; i < count; ++i)
    graph.nodes.push_back({"Gather", {"t" + std::to_string(i), "order"}, {"t" + std::to_string(i + 1)}});
  return graph;
}

/// Self-attention with two heads, over (length, 32).
Graph attending() {
  return {.inputs = {{"x", DType::float32}},
          .constants = {constant("w", std::vector<float>(1024, 1e-4F), {32, 32})},
          .nodes = {{"MatMul", {"x", "w"}, {"projected"}},
                    {"Reshape", {"projected"}, {"heads"}, {{"shape", Ints{-1, 2, 16}}}},
                    {"Transpose", {"heads"}, {"q"}, {{"perm", Ints{1, 0, 2}}}},
                    {"Transpose", {"heads"}, {"k"}, {{"perm", Ints{1, 2, 0}}}},
                    {"MatMul", {"q", "k"}, {"scores"}},
                    {"Softmax", {"scores"}, {"shares"}},
                    {"MatMul", {"shares", "q"}, {"y"}}},
          .outputs = {"y"}};
}

}  // namespace

TEST_CASE("a model folds arithmetic on symbolic shapes, and plans once for each") {
  const Device gpu;
  const Model model(gpu, halving());
  for (const int rows : {1, 3, 1, 3}) {
    const Tensor y = model.run({{"x", upload(gpu, counting(6L * rows), {rows, 6})}})[0];
    CHECK(y.shape() == Shape{2L * rows, 3});
    CHECK(y.download<std::int32_t>().back() == 299 + 6 * rows);
  }
  CHECK(runtime::statistics(gpu).cached_programs == 2);
  CHECK(runtime::plan_of(model.prepare({{"x", gpu.empty({DType::int32, {5, 6}})}})).dispatches.size() == 1);
  CHECK(model.run({{"x", gpu.empty({DType::int32, {0, 6}})}})[0].shape() == Shape{0, 3});
}

TEST_CASE("a model's plans are cached by the values that the host reads, however they come") {
  const Device gpu;
  const Model model(gpu, {.inputs = {{"x", DType::int32}, {"n", DType::int64}},
                          .nodes = {{"Tile", {"x", "n"}, {"y"}}},
                          .outputs = {"y"}});
  CHECK(model.host_inputs() == std::vector<std::string>{"n"});
  const Tensor x = upload(gpu, Words{4, 5}, {2});
  CHECK(model.run({{"x", x}}, {{"n", Ints{2}}})[0].download<std::int32_t>() == Words{4, 5, 4, 5});
  CHECK(model.run({{"x", x}, {"n", upload(gpu, Ints{2}, {1})}})[0].shape() == Shape{4});
  CHECK(model.run({{"x", x}}, {{"n", Ints{1}}})[0].shape() == Shape{2});
  CHECK(runtime::statistics(gpu).cached_programs == 2);
  check_refused([&] { model.run({{"x", x}}); }, {"input 'n' is missing"});
  check_refused([&] { model.run({{"x", x}}, {{"n", Ints{-1}}}); }, {"Tile 'y'", "negative"});
}

TEST_CASE("a long model is one submission, in two intermediate buffers") {
  const Device gpu;
  const Model model(gpu, gathers(301));
  const NamedTensors inputs{{"t0", upload(gpu, Words{10, 20, 30}, {3})},
                            {"order", upload(gpu, Words{1, 2, 0}, {3})}};
  const Prepared run = model.prepare(inputs);
  CHECK(runtime::plan_of(run).dispatches.size() == 301);
  CHECK(runtime::plan_of(run).temporaries.size() == 2);
  gpu.flush();
  const std::uint64_t before = runtime::statistics(gpu).submissions;
  run.run();
  gpu.flush();
  CHECK(runtime::statistics(gpu).submissions == before + 1);
  CHECK(run.outputs()[0].download<std::int32_t>() == Words{20, 30, 10});
}

TEST_CASE("a model that is gone leaves no plan behind, and its prepared run still works") {
  const Device gpu;
  const Prepared run = Model(gpu, halving()).prepare({{"x", upload(gpu, counting(6), {1, 6})}});
  CHECK(runtime::statistics(gpu).cached_programs == 0);
  run.run();
  CHECK(run.outputs()[0].download<std::int32_t>() == Words{100, 201, 302, 103, 204, 305});
}

TEST_CASE("a dead node of an unknown operator is dropped") {
  const Device gpu;
  Graph graph = halving();
  graph.nodes.push_back({"Spindle", {"y"}, {"unused"}});
  CHECK(Model(gpu, graph).run({{"x", upload(gpu, counting(6), {1, 6})}})[0].download<std::int32_t>().back() ==
        305);
}

TEST_CASE("a second run allocates and binds nothing, and new inputs bind only their own dispatches") {
  const Device gpu;
  const Model model(gpu, attending());
  const NamedTensors inputs{{"x", upload(gpu, counting<float>(320), {10, 32})}};
  const NamedTensors others{{"x", upload(gpu, counting<float>(320), {10, 32})}};
  const runtime::Context& context = *runtime::Access::context(gpu);
  const std::vector<float> first = model.run(inputs)[0].download<float>();
  const std::uint64_t groups = context.bindings.created_groups();
  const std::uint64_t held = context.buffers.held_bytes();
  for (int run = 0; run < 3; ++run) CHECK(model.run(inputs)[0].download<float>() == first);
  CHECK(context.bindings.created_groups() == groups);
  CHECK(context.buffers.held_bytes() == held);
  CHECK(model.run(others)[0].download<float>() == first);
  CHECK(context.bindings.created_groups() == groups + 1);
}

TEST_CASE("a sentence of a new length compiles no shader") {
  const Device gpu;
  const Model model(gpu, attending());
  model.run({{"x", gpu.empty({DType::float32, {12, 32}})}});
  const std::uint64_t compiled = runtime::statistics(gpu).compiled_pipelines;
  for (const int length : {5, 13, 18, 64, 127}) model.run({{"x", gpu.empty({DType::float32, {length, 32}})}});
  CHECK(runtime::statistics(gpu).compiled_pipelines == compiled);
}

TEST_CASE("a loaded network holds no weight on the host") {
  graph::Network network(attending());
  const std::weak_ptr<const HostTensor> weight = network.constants.front().second;
  const auto loaded = runtime::load_network(Device(), std::move(network));
  CHECK(weight.expired());
  CHECK(loaded->weights->size() == 1);
}

TEST_CASE("loading frees the weights that it has packed as it goes") {
  constexpr int kLayers = 40;
  constexpr std::uint64_t kBytes = sizeof(float) * 64 * 64 * 9;
  Graph graph{.inputs = {{"t0", DType::float32}}, .outputs = {"t" + std::to_string(kLayers)}};
  for (int i = 0; i < kLayers; ++i) {
    const std::string number = std::to_string(i);
    graph.constants.push_back(constant("w" + number, counting<float>(kBytes / 4, i), {64, 64, 3, 3}));
    graph.nodes.push_back({"Conv", {"t" + number, "w" + number}, {"t" + std::to_string(i + 1)}});
  }
  const Device gpu;
  const Model model(gpu, graph);
  CHECK(runtime::statistics(gpu).compiled_pipelines > 0);
  CHECK(runtime::statistics(gpu).peak_bytes <= (kLayers + 2) * kBytes);
  CHECK(runtime::Access::context(gpu)->buffers.held_bytes() == kLayers * kBytes);
}

TEST_CASE("a reshape moves no data") {
  const Device gpu;
  const Tensor x = upload(gpu, counting(6), {2, 3});
  const Tensor flat = gpu.call("Reshape", {x}, {{"shape", Ints{-1}}})[0];
  CHECK(flat.shape() == Shape{6});
  CHECK(flat.buffer() == x.buffer());
  CHECK(runtime::statistics(gpu).compiled_pipelines == 0);
}

TEST_CASE("bad graphs and inputs are refused by name") {
  const Device gpu;
  const auto with = [&](const auto& change) {
    Graph graph = halving();
    change(graph);
    return Model(gpu, graph);
  };
  check_refused<Unsupported>(
      [&] { with([](Graph& g) { g.nodes[1].op = "Fold", g.nodes[4].op = "Spindle"; }); }, {"Fold, Spindle"});
  check_refused([&] { with([](Graph& g) { g.nodes[1].inputs[0] = "y"; }); },
                {"Mul 'scaled'", "'y' is no input"});
  check_refused([&] { with([](Graph& g) { g.nodes[1].outputs[0] = "x"; }); }, {"'x' is defined twice"});
  check_refused([&] { with([](Graph& g) { g.nodes[1].inputs.pop_back(); }); }, {"has 1 inputs"});
  check_refused([&] { with([](Graph& g) { g.constants[0].data.pop_back(); }); },
                {"constant 'scale' has 15 bytes"});
  check_refused([&] { with([](Graph& g) { g.outputs = {"z"}; }); }, {"outputs", "'z'"});

  const Model model(gpu, halving());
  const Tensor x = gpu.empty({DType::int32, {2, 6}});
  check_refused([&] { model.run({}); }, {"input 'x' is missing"});
  check_refused([&] { model.run({{"q", x}}); }, {"no input 'q'", "it has x"});
  check_refused([&] { model.run({{"x", gpu.empty({DType::int32, {2, 5}})}}); },
                {"int32[2, 5]", "declares int32[N, 6]"});
  check_refused([&] { model.run({{"x", Device().empty(x.spec())}}); }, {"x is a tensor of another Device"});
  const Model twice = with([](Graph& g) { g.inputs.push_back({"z", DType::int32, {{"N", 6}}}); });
  CHECK(twice.run({{"x", x}, {"z", gpu.empty({DType::int32, {3, 6}})}})[0].shape() == Shape{4, 3});
  check_device_works(gpu);
}
