#include <catch2/catch_test_macros.hpp>

#include <algorithm>

#include "runtime/support.hpp"

using namespace wgops;
using namespace wgops::testing;

namespace {

template <class T>
Graph::Constant list_constant(const std::string& name, const std::vector<T>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {name, {dtype_of<T>(), {std::ssize(values)}}, {bytes.begin(), bytes.end()}};
}

/// Looks `ids` up in a table, and repeats the result. The table and the count are inputs with defaults.
Graph lookup() {
  return {.inputs = {{"ids", DType::int32}, {"table", DType::int32}, {"times", DType::int64}},
          .constants = {list_constant("table", Words{5, 6, 7}), list_constant("times", Ints{2})},
          .nodes = {{"Gather", {"table", "ids"}, {"rows"}, {}, "lookup"}, {"Tile", {"rows", "times"}, {"y"}}},
          .outputs = {"y"}};
}

}  // namespace

TEST_CASE("an input overrides its default for one run") {
  const Device gpu;
  const Model model(gpu, lookup());
  CHECK(model.inputs().size() == 1);
  CHECK(model.host_inputs().empty());
  CHECK(model.info().inputs.at(1).has_default);
  const Tensor ids = upload(gpu, Words{1}, {1});
  CHECK(model.run({{"ids", ids}, {"table", upload(gpu, Words{8, 9}, {2})}})[0].download<std::int32_t>() ==
        Words{9, 9});
  CHECK(model.run({{"ids", ids}}, {{"times", Ints{3}}})[0].download<std::int32_t>() == Words{6, 6, 6});
  CHECK(model.run({{"ids", ids}})[0].download<std::int32_t>() == Words{6, 6});
}

TEST_CASE("an inner tensor is an output, and needs only its own nodes and inputs") {
  const Device gpu;
  Graph graph = lookup();
  graph.inputs.push_back({"other"});
  graph.nodes.push_back({"StringNormalizer", {"other"}, {"z"}});
  graph.outputs.emplace_back("z");
  CHECK(Model::describe(graph).lacking == std::vector<std::string>{"StringNormalizer"});
  const Model model(gpu, graph, {.outputs = {"rows"}});
  const Tensor ids = upload(gpu, Words{2, 0}, {2});
  CHECK(model.run({{"ids", ids}})[0].download<std::int32_t>() == Words{7, 5});
  CHECK(model.run({{"ids", ids}, {"other", ids}}).size() == 1);
  check_refused([&] { Model(gpu, graph, {.outputs = {"row"}}); }, {"no output 'row'"});
}

TEST_CASE("without reduced precision, a quantized product ignores its accuracy level") {
  constexpr std::int64_t kSide = 256;
  const Device gpu;
  const auto product = [&](std::int64_t accuracy_level, const ModelOptions& options) {
    Graph::Constant levels = list_constant("levels", counting(kSide * kSide / 8));
    levels.spec = {DType::uint8, {kSide, 8, 16}};
    const Attributes attributes{
        {"K", kSide}, {"N", kSide}, {"block_size", 32}, {"accuracy_level", accuracy_level}};
    const Graph graph{.inputs = {{"x", DType::int32}},
                      .constants = {levels, list_constant("wide", std::vector<float>(kSide * 8, 0.37F))},
                      .nodes = {{"Cast", {"x"}, {"real"}, {{"to", "float32"}}},
                                {"Sin", {"real"}, {"wave"}},
                                {"Cast", {"wave"}, {"a"}, {{"to", "float16"}}},
                                {"Cast", {"wide"}, {"scales"}, {{"to", "float16"}}},
                                {"MatMulNBits", {"a", "levels", "scales"}, {"sums"}, attributes},
                                {"Cast", {"sums"}, {"y"}, {{"to", "float32"}}}},
                      .outputs = {"y"}};
    const Tensor x = upload(gpu, counting(kSide * kSide), {kSide, kSide});
    return Model(gpu, graph, options).run({{"x", x}})[0].download<float>();
  };
  const std::vector<float> full = product(1, {});
  CHECK(product(4, {.reduced_precision = false}) == full);
  CHECK((product(4, {}) != full) == (std::ranges::count(gpu.info().features, "shader-f16") > 0));
}

TEST_CASE("in the checked mode, reading the result of an index out of range is an error") {
  const Device gpu;
  const Model model(gpu, lookup(), {.check_indices = true});
  const Tensor ids = upload(gpu, Words{2, -3}, {2});
  const Prepared prepared = model.prepare({{"ids", ids}}, {}, {.outputs = {gpu.empty({DType::int32, {4}})}});
  REQUIRE(prepared.outputs().size() == 1);
  for (const std::int32_t index : {3, -4}) {
    const Words values{0, index};
    ids.write(std::as_bytes(std::span(values)));
    prepared.run();
    for (const Tensor& y : {prepared.outputs()[0], model.run({{"ids", ids}}).at(0)})
      check_refused([&] { y.download<std::int32_t>(); },
                    {"Gather 'lookup'", "index " + std::to_string(index)});
  }
  const Words valid{2, -3};
  ids.write(std::as_bytes(std::span(valid)));
  prepared.run();
  CHECK(prepared.outputs()[0].download<std::int32_t>() == Words{7, 5, 7, 5});
  CHECK(model.run({{"ids", gpu.empty({DType::int32, {0}})}})[0].download<std::int32_t>().empty());

  Graph fixed = lookup();
  fixed.inputs.erase(fixed.inputs.begin());
  fixed.constants.push_back(list_constant("ids", Words{9}));
  check_refused([&] { Model(gpu, fixed, {.check_indices = true}).run({})[0].download<std::int32_t>(); },
                {"index 9"});
}
