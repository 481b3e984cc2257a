// Each pass must change the graph as it says, leave its near misses alone, and keep the results.
#include "passes/passes.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <cmath>
#include <numbers>

#include "aliasing.hpp"
#include "core/dtype.hpp"
#include "graph/plan.hpp"
#include "harness/test.hpp"

namespace wgops {
namespace {

using Names = std::vector<std::string>;

class Builder {
 public:
  std::string input(const Shape& shape, DType dtype = DType::float32) {
    graph_.inputs.push_back({fresh(), dtype});
    request_.inputs.push_back({dtype, shape});
    return graph_.inputs.back().name;
  }

  /// From 1 up to 2, so that it may stand under a root.
  std::string weights(const Shape& shape) {
    HostTensor tensor({DType::float32, shape});
    for (std::uint64_t i = 0; i < tensor.spec.elements(); ++i)
      tensor.set_bits(i, encode(DType::float32, 1 + static_cast<double>((i * 37 + count_ * 11) % 101) / 101));
    return constant(tensor);
  }

  /// Multiples of `step`.
  std::string bytes(const Shape& shape, std::uint64_t step = 37) {
    HostTensor tensor({DType::uint8, shape});
    for (std::uint64_t i = 0; i < tensor.spec.elements(); ++i) tensor.set_bits(i, (i + count_) * step % 251);
    return constant(tensor);
  }

  std::string number(double value) {
    HostTensor tensor({DType::float32});
    tensor.set_bits(0, encode(DType::float32, value));
    return constant(tensor);
  }

  std::string operator()(const std::string& op, const Names& inputs, const Attributes& attributes = {}) {
    graph_.nodes.push_back({op, inputs, {fresh()}, attributes});
    return graph_.nodes.back().outputs[0];
  }

  /// The levels, the scale and the zero point.
  Names quantized(const std::string& x) {
    graph_.nodes.push_back({"DynamicQuantizeLinear", {x}, {fresh(), fresh(), fresh()}});
    return graph_.nodes.back().outputs;
  }

  graph::Network network(const Names& outputs) const {
    Graph graph = graph_;
    graph.outputs = outputs;
    return graph::Network(graph);
  }

  /// The operators that are left to run, once the results have been checked against the reference.
  Names packed(const Names& outputs, const harness::TestSettings& settings = {}) const {
    static const Device gpu;
    const auto original = std::make_shared<const graph::Network>(network(outputs));
    const harness::Outcome outcome =
        harness::test_case(gpu, cases::make_case("passes", request_, 1, original), settings);
    CHECKED_ELSE(outcome.passed()) FAIL_CHECK(outcome.message);
    const passes::Packed result = passes::pack(*original);
    Names names;
    names.reserve(result.network.nodes.size());
    for (const graph::Node& node : result.network.nodes) names.emplace_back(node.op->name());
    return names;
  }

  kernels::Plan plan(const Names& outputs) const {
    return make_plan(passes::pack(network(outputs)).network, request_, {.prepared = true});
  }

  std::size_t kernels(const Names& outputs) const { return plan(outputs).stages.size(); }

 private:
  std::string fresh() { return "t" + std::to_string(count_++); }

  std::string constant(const HostTensor& tensor) {
    graph_.constants.push_back({fresh(), tensor.spec, tensor.data});
    return graph_.constants.back().name;
  }

  Graph graph_;
  Request request_{"Graph"};
  std::uint64_t count_ = 0;
};

const Attributes kLastAxis{{"axes", Ints{-1}}};

}  // namespace

TEST_CASE("fold_constants leaves no node that reads small constants alone") {
  Builder g;
  const std::string x = g.input({3, 5});
  const std::string factor = g("Sqrt", {g("Add", {g.number(2), g("Identity", {g.number(7)})})});
  CHECK(g.packed({g("Mul", {x, factor})}) == Names{"Mul"});
}

TEST_CASE("merge_equal_nodes merges equal work, and tells attributes and the two zeros apart") {
  Builder g;
  const std::string x = g.input({3, 5});
  const auto shifted = [&](double by) { return g("Add", {x, g.number(by)}); };
  const auto leaky = [&](double alpha) { return g("LeakyRelu", {x}, {{"alpha", alpha}}); };
  CHECK(g.packed({g("Mul", {shifted(1), shifted(1)})}) == Names{"Add", "Mul"});
  CHECK(g.packed({g("Mul", {shifted(0.0), shifted(-0.0)})}) == Names{"Add", "Add", "Mul"});
  CHECK(g.packed({leaky(0.1), leaky(0.2), leaky(0.1)}) == Names{"LeakyRelu", "LeakyRelu", "Identity"});
}

TEST_CASE("recognise_norms finds LayerNorm and RMSNorm in each spelling") {
  Builder g;
  const std::string x = g.input({6, 40});
  const auto radicand = [&](const std::string& squares, const Attributes& axes) {
    return g("Add", {g.number(1e-5), g("ReduceMean", {squares}, axes)});
  };
  const std::string centered = g("Sub", {x, g("ReduceMean", {x}, kLastAxis)});
  const std::string variance = radicand(g("Pow", {centered, g.number(2)}), kLastAxis);
  const std::string mean_square = radicand(g("Mul", {x, x}), kLastAxis);
  for (const std::string& y : {g("Div", {centered, g("Sqrt", {variance})}),
                               g("Mul", {g("Pow", {variance, g.number(-0.5)}), centered}),
                               g("Mul", {x, g("Reciprocal", {g("Sqrt", {mean_square})})}),
                               g("Mul", {g("Div", {g.number(1), g("Sqrt", {mean_square})}), x})}) {
    CHECK(g.packed({y}) == Names{"Normalization"});
    CHECK(g.kernels({g("Add", {g("Mul", {y, g.weights({40})}), g.weights({40})})}) == 1);
  }
  const std::string other_axis = radicand(g("Mul", {centered, centered}), {{"axes", Ints{0}}});
  CHECK(g.packed({g("Div", {centered, g("Sqrt", {other_axis})})}) ==
        Names{"ReduceMean", "Sub", "Normalization"});
  CHECK(g.packed({g("Div", {x, g("Sqrt", {variance})})}).back() == "Div");
}

TEST_CASE("recognise_gelu takes the factors in any order, and no other constants") {
  Builder g;
  const std::string x = g("Mul", {g.input({7, 9}), g.number(3)});
  const auto gate = [&](double root) {
    return g("Add", {g("Erf", {g("Div", {x, g.number(root)})}), g.number(1)});
  };
  const std::string half = g.number(0.5);
  CHECK(g.packed({g("Mul", {g("Mul", {x, gate(std::numbers::sqrt2)}), half})}) == Names{"Mul", "Gelu"});
  CHECK(g.packed({g("Mul", {g("Mul", {half, x}), gate(std::numbers::sqrt2)})}) == Names{"Mul", "Gelu"});
  CHECK(g.packed({g("Mul", {x, g("Mul", {half, gate(std::numbers::sqrt2)})})}) == Names{"Mul", "Gelu"});
  CHECK(g.packed({g("Mul", {g("Mul", {x, gate(1.414)}), half})}).back() == "Mul");
}

TEST_CASE("join_products makes one product of three, whether or not each has a bias") {
  Builder g;
  const std::string x = g.input({2, 5, 24});
  const std::string q = g("Add", {g.weights({8}), g("MatMul", {x, g.weights({24, 8})})});
  const std::string k = g("MatMul", {x, g.weights({24, 20})});
  const std::string v = g("Add", {g("MatMul", {x, g.weights({24, 8})}), g.weights({8})});
  CHECK(g.packed({g("Mul", {q, v}), g("Relu", {k})}) == Names{"MatMul", "Add", "Split", "Mul", "Relu"});
}

TEST_CASE("fold_batch_norm and reorder_filters leave a convolution one kernel") {
  Builder g;
  const std::string conv = g("Conv", {g.input({2, 5, 9, 7}), g.weights({24, 5, 3, 3}), g.weights({24})});
  const std::string y =
      g("BatchNormalization", {conv, g.weights({24}), g.weights({24}), g.weights({24}), g.weights({24})});
  CHECK(g.packed({y}) == Names{"Transpose", "Conv", "Identity"});
  CHECK(g.kernels({g("Relu", {y})}) == 1);
  CHECK(g.packed({y, conv}).back() == "BatchNormalization");
}

TEST_CASE("extract_weights computes large constants once, but none that would grow") {
  Builder g;
  const std::string x = g.input({64, 600});
  const std::string table = g.weights({64, 600});
  CHECK(g.packed({g("Add", {x, g("Sqrt", {g("Mul", {table, table})})})}) == Names{"Add"});
  CHECK(g.packed({g("Add", {x, g("Expand", {g.weights({600})}, {{"shape", Ints{64, 600}}})})}) ==
        Names{"Expand", "Add"});
  const passes::Packed packed = passes::pack(g.network({g("Add", {x, table})}));
  CHECK(packed.network.constants.empty());
  CHECK(packed.copied.size() == 1);
}

TEST_CASE("a value that several kernels read is stored once") {
  Builder g;
  const std::string x = g("Tanh", {g.input({40, 40})});
  const std::string other = g.input({40, 40});
  const Names products{g("MatMul", {x, other}), g("MatMul", {other, x}), g("Softmax", {x})};
  g.packed(products);
  CHECK(g.kernels(products) == 4);
}

TEST_CASE("attention's head Transposes cost no kernel") {
  Builder g;
  const std::string x = g.input({2, 12, 32});
  const auto heads = [&](const Ints& perm) {
    return g("Transpose",
             {g("Reshape", {g("MatMul", {x, g.weights({32, 32})})}, {{"shape", Ints{2, 12, 4, 8}}})},
             {{"perm", perm}});
  };
  const std::string scores =
      g("Mul", {g("MatMul", {heads({0, 2, 1, 3}), heads({0, 2, 3, 1})}), g.number(1e-3)});
  const std::string mixed = g("MatMul", {g("Softmax", {scores}), heads({0, 2, 1, 3})});
  const std::string y =
      g("Reshape", {g("Transpose", {mixed}, {{"perm", Ints{0, 2, 1, 3}}})}, {{"shape", Ints{2, 12, 32}}});
  g.packed({y});
  CHECK(g.kernels({y}) == 4);
}

TEST_CASE("spelled-out attention is one node, whose kernel takes any scale and mask") {
  const auto mask = GENERATE(as<std::string>(), "none", "added", "selecting", "selecting, with NaN made 0");
  const auto dtype = GENERATE(as<std::string>(), "float32", "float16");
  // Each mask and each dtype meets both kinds of call.
  const bool unprepared = (dtype == "float16") == mask.starts_with("selecting");
  CAPTURE(mask, dtype, unprepared);
  Builder g;
  const auto typed = [&](const std::string& x) { return g("Cast", {x}, {{"to", dtype}}); };
  const auto heads = [&](std::int64_t tokens, std::int64_t size, const Ints& perm) {
    return g("Transpose", {typed(g.input({2, tokens, 3, size}))}, {{"perm", perm}});
  };
  const std::string q = g("Mul", {heads(37, 20, {0, 2, 1, 3}), typed(g.number(0.5))});
  std::string scores = g("Div", {g("MatMul", {q, heads(71, 20, {0, 2, 3, 1})}), typed(g.number(2))});
  const bool guarded = mask.ends_with("0");
  if (mask == "added") scores = g("Add", {scores, typed(g.input({2, 1, 1, 71}))});
  if (mask.starts_with("selecting")) {
    // About half the rows are masked whole.
    const std::string seen = g("Greater", {g.input({2, 1, 37, 1}), g.number(0)});
    scores = g("Where", {seen, scores, typed(g.number(guarded ? -HUGE_VAL : -65504))});
  }
  std::string weights = g("Softmax", {scores});
  if (guarded) weights = g("Where", {g("IsNaN", {weights}), typed(g.number(0)), weights});
  const std::string y =
      g("Transpose", {g("MatMul", {weights, heads(71, 22, {0, 2, 1, 3})})}, {{"perm", Ints{0, 2, 1, 3}}});
  const Names nodes = g.packed({y}, {.kernel = {"attention_tiled"}, .unprepared = unprepared});
  CHECK(std::ranges::count(nodes, "Attention") == 1);
  CHECK(std::ranges::count(nodes, "Softmax") == 0);
  g.packed({y}, {.unprepared = unprepared});
}

TEST_CASE("a Softmax that has other readers stays, and one along another axis keeps its meaning") {
  Builder g;
  const std::string scores = g("MatMul", {g.input({3, 9, 8}), g.input({3, 8, 9})});
  const std::string v = g.input({3, 9, 4});
  const std::string weights = g("Softmax", {scores});
  CHECK(g.packed({g("MatMul", {weights, v}), weights}) == Names{"MatMul", "Softmax", "MatMul"});
  g.packed({g("MatMul", {g("Softmax", {scores}, {{"axis", 1}}), v})});
}

TEST_CASE("equal layers are planned once, each on its own weights and temporaries") {
  Builder g;
  std::string x = g.input({5, 256});
  for (int layer = 0; layer < 4; ++layer)
    x = g("Softmax", {g("Mul", {g("MatMul", {x, g.weights({256, 256})}), g.number(0.25)})});
  g.packed({x}, {.kernel = {"matmul_split"}});
  const kernels::Plan plan =
      make_plan(passes::pack(g.network({x})).network, {.inputs = {{DType::float32, {5, 256}}}}, {});
  REQUIRE(plan.dispatches.size() == 8);
  CHECK(plan.dispatches[2].shader_key == plan.dispatches[4].shader_key);
  CHECK(plan.dispatches[2].bindings[1].slot != plan.dispatches[4].bindings[1].slot);
}

TEST_CASE("Winograd's kernel serves channels-last layers with their bias and residual") {
  const auto dtype = GENERATE(as<std::string>(), "float32", "float16");
  Builder g;
  const auto typed = [&](const std::string& x) { return g("Cast", {x}, {{"to", dtype}}); };
  const auto layer = [&](const std::string& x, std::int64_t dilation) {
    return g("Conv",
             {x, typed(g("Mul", {g.weights({16, 16, 3, 3}), g.number(0.01)})), typed(g.weights({16}))},
             {{"pads", Ints(4, dilation)}, {"dilations", Ints(2, dilation)}});
  };
  const std::string x = g("Relu", {layer(typed(g.input({2, 16, 13, 11})), 1)});
  g.packed({layer(g("Add", {layer(x, 2), x}), 1)}, {.kernel = {"matmul_winograd"}});
}

TEST_CASE("a Pad before a convolution and a Concat after it cost no kernel") {
  Builder g;
  const std::string x = g("Relu", {g("Conv", {g.input({2, 3, 10, 9}), g.weights({12, 3, 1, 1})})});
  const std::string padded = g("Pad", {x}, {{"pads", Ints{0, 0, 1, 2, 0, 0, 1, 0}}});
  const std::string joined =
      g("Concat", {g("Conv", {padded, g.weights({16, 12, 3, 3})}), g("Conv", {x, g.weights({12, 12, 1, 1})})},
        {{"axis", 1}});
  const std::string y = g("Conv", {joined, g.weights({12, 28, 1, 1})});
  g.packed({y});
  CHECK(g.kernels({y}) == 4);
}

TEST_CASE("a part of a Concat may be computed from another part") {
  Builder g;
  const std::string x = g.input({GENERATE(1, 2), 3, 10, 9});
  const std::string first = g("Relu", {g("Conv", {x, g.weights({12, 3, 1, 1})})});
  const std::string use = GENERATE("input", "residual", "row");
  CAPTURE(use);
  const std::string second = use == "input"      ? g("Conv", {first, g.weights({12, 12, 1, 1})})
                             : use == "residual" ? g("Add", {g("Conv", {x, g.weights({12, 3, 1, 1})}), first})
                                                 : g("Softmax", {first}, {{"axis", 1}});
  const std::string y = g("Conv", {g("Concat", {first, second}, {{"axis", 1}}), g.weights({5, 24, 1, 1})});
  g.packed({y});
  CHECK_FALSE(testing::has_aliased_bindings(g.plan({y})));
}

TEST_CASE("a long chain is one kernel, whose nodes are each listed once") {
  Builder g;
  std::string x = g.input({20000});
  for (int i = 0; i < 10000; ++i) x = g("Slice", {x}, {{"starts", Ints{1}}, {"ends", Ints{20000}}});
  const kernels::Plan plan = make_plan(g.network({x}), {.inputs = {{DType::float32, {20000}}}}, {});
  REQUIRE(plan.stages.size() == 1);
  CHECK(plan.stages[0].nodes.size() == 10000);
}

TEST_CASE("a fused Transpose past a binding needs few more dispatches than a lone one") {
  Builder g;
  const std::string turned = g("Transpose", {g.input({3, 20000000})});
  const Request request{.inputs = {{DType::float32, {3, 20000000}}}};
  CHECK(make_plan(g.network({g("Neg", {turned})}), request, {}).dispatches.size() <=
        2 * make_plan(g.network({turned}), request, {}).dispatches.size());
}

TEST_CASE("join_quantized_products joins those of one input and one block size") {
  Builder g;
  const std::string x = g.input({3, 64});
  const auto product = [&](std::int64_t columns, std::int64_t block) {
    return g("MatMulNBits", {x, g.bytes({columns, 64 / block, block / 2}), g.weights({columns, 64 / block})},
             {{"K", 64}, {"N", columns}, {"bits", 4}, {"block_size", block}});
  };
  CHECK(g.packed({product(40, 32), product(9, 32)}) == Names{"MatMulNBits", "Split", "Identity", "Identity"});
  CHECK(g.packed({product(40, 32), product(40, 16)}) == Names{"MatMulNBits", "MatMulNBits"});
}

TEST_CASE("drop_zero_points leaves out only those that are all 0") {
  for (const std::uint64_t step : {0, 37}) {
    Builder g;
    const std::string y =
        g("MatMulInteger", {g.input({9, 40}, DType::uint8), g.bytes({40, 33}), "", g.bytes({33}, step)});
    CHECK(g.packed({y}) == Names{"MatMulInteger"});
    graph::Network network = g.network({y});
    const graph::Id before = network.nodes.back().inputs.at(3);
    passes::drop_zero_points(network);
    CHECK((network.nodes.back().inputs.at(3) == before) == (step != 0));
  }
}

TEST_CASE("recognise_dynamic_products rounds an input once for all its products") {
  const std::int64_t rows = GENERATE(1, 7, 70);
  const std::int64_t depth = rows == 7 ? 35 : 520;
  const bool unprepared = GENERATE(false, true);
  const std::uint64_t zero_step = unprepared == (rows == 7) ? 0 : 37;
  CAPTURE(rows, depth, unprepared);
  Builder g;
  // Multiples of the scale, which is 1/2, so that no level is near a tie.
  const std::string whole = g("Cast", {g.input({2, rows, depth}, DType::uint8)}, {{"to", "float32"}});
  const std::string rest =
      g("Slice", {whole}, {{"starts", Ints{2}}, {"ends", Ints{depth}}, {"axes", Ints{2}}});
  const std::string pinned = g("Pad", {g("Pad", {rest}, {{"pads", Ints{0, 0, 1, 0, 0, 0}}})},
                               {{"pads", Ints{0, 0, 0, 0, 0, 1}}, {"constant_value", 255.0}});
  const Names x = g.quantized(g("Mul", {g("Sub", {pinned, g.number(100)}), g.number(0.5)}));
  const auto product = [&](std::int64_t columns, const Shape& each) {
    const std::string sums =
        g("MatMulInteger", {x[0], g.bytes({depth, columns}), x[2], g.bytes(each, zero_step)});
    return g("Mul", {g("Cast", {sums}, {{"to", "float32"}}), g("Mul", {x[1], g.weights(each)})});
  };
  const Names nodes =
      g.packed({g("Add", {product(12, {}), g.weights({12})}), product(21, {21})}, {.unprepared = unprepared});
  CHECK(std::ranges::count(nodes, "DynamicSteps") == 1);
  // A matrix less its zero point is made at load, after the joining.
  CHECK(std::ranges::count(nodes, "ScaledMatMul") == (zero_step == 0 ? 1 : 2));
  CHECK(std::ranges::count(nodes, "MatMulInteger") == 0);
}

TEST_CASE("a costly function of one byte is looked up in a table") {
  const auto dtype = GENERATE(as<std::string>(), "uint8", "float16", "float32");
  const DType bytes = GENERATE(DType::uint8, DType::int8);
  Builder g;
  const std::string x = g("Abs", {g("Cast", {g.input({3, 301, 299}, bytes)}, {{"to", "float32"}})});
  // No root of a whole number and a half is whole, so the Cast has one answer.
  const Names y{g("Cast", {g("Pow", {g("Add", {x, g.number(0.5)}), g.number(0.5)})}, {{"to", dtype}})};
  g.packed(y);
  g.packed(y, {.unprepared = true, .offset = 4});
  CHECK(g.plan(y).dispatches.at(0).shader_key->find("map/table.wgsl") != std::string::npos);
}

TEST_CASE("define_empty_phases gives the empty bins of a transform a phase, and leaves other ratios NaN") {
  const Device gpu;
  const auto phases = [&](const std::string& op, const Attributes& attributes) {
    const Model model(gpu, {.inputs = {{"x"}},
                            .nodes = {{op, {"x"}, {"bins"}, attributes},
                                      {"Split", {"bins"}, {"re", "im"}, {{"axis", -1}, {"num_outputs", 2}}},
                                      {"Div", {"im", "re"}, {"ratio"}},
                                      {"Atan", {"ratio"}, {"phase"}}},
                            .outputs = {"phase"}});
    const std::vector<float> x{0, 0, 0, 0, 1, 1, 1, 1};
    return model.run({{"x", gpu.upload(std::span(x), {2, 2, 2})}})[0].download<float>();
  };
  const std::vector<float> bins = phases("DFT", {{"axis", 1}});
  CHECK((bins[0] == 0 && bins[1] == 0 && std::abs(bins[2] - std::numbers::pi / 4) < 1e-5));
  CHECK(std::isnan(phases("Neg", {})[0]));
}

}  // namespace wgops
