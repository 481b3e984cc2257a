// What a shader compiler may do to float arithmetic, and must not manage to: reorder it, fold constants into
// it, and assume that it is finite. WGOPS_ROUNDS and WGOPS_SEED work as in property_test.cpp.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <cmath>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "harness/test.hpp"
#include "host_support.hpp"
#include "kernels/edge_values.hpp"

namespace wgops::test {
namespace {

/// Nodes that each take the latest value, from an input `x` on.
class Chain {
 public:
  Chain(DType dtype, std::int64_t length) : input_{dtype, {length}} { graph_.inputs = {{"x", dtype}}; }

  Chain& then(const std::string& op, const Attributes& attributes = {}) {
    return add(op, {last_}, attributes);
  }
  Chain& cast(DType to) { return then("Cast", {{"to", std::string(dtype_name(to))}}); }
  Chain& with_itself(const std::string& op) { return add(op, {last_, last_}); }
  Chain& with(const std::string& op, double constant, DType dtype = DType::float32,
              bool constant_first = false) {
    const std::string name = fmt::format("c{}", graph_.constants.size());
    graph_.constants.push_back({name, {dtype}, testing::tensor_of(dtype, {}, {constant}).data});
    return constant_first ? add(op, {name, last_}) : add(op, {last_, name});
  }

  cases::Case on(const cases::Fill& x) const {
    Graph graph = graph_;
    graph.outputs = {last_};
    cases::Case test = cases::make_case("chain", {std::string(cases::kGraphOp), {input_}}, 0,
                                        std::make_shared<const graph::Network>(graph));
    test.inputs = {x};
    test.outputs[0] = {.tolerance = 0, .relative_tolerance = 0, .allow_nan = true, .by_value = true};
    return test;
  }

 private:
  Chain& add(const std::string& op, const std::vector<std::string>& inputs,
             const Attributes& attributes = {}) {
    const std::string result = fmt::format("t{}", graph_.nodes.size());
    graph_.nodes.push_back({op, inputs, {result}, attributes});
    last_ = result;
    return *this;
  }

  TensorSpec input_;
  Graph graph_;
  std::string last_ = "x";
};

/// Enough for the shaders whose constants are baked.
constexpr std::int64_t kBakedLength = 140000;

void check_exact(const Device& gpu, const cases::Case& test, const KernelChoice& kernel = {}) {
  const harness::Outcome outcome = harness::test_case(gpu, test, {kernel});
  INFO(cases::to_case_file({&test, 1}));
  CHECKED_ELSE(outcome.passed()) FAIL_CHECK(outcome.message);
}

void check_values(const Device& gpu, const Chain& chain, DType dtype, const testing::Values& x,
                  const testing::Values& y) {
  cases::Case test = chain.on(cases::listed(testing::tensor_of(dtype, {std::ssize(x)}, x)));
  test.outputs[0].data = cases::listed(testing::tensor_of(test.request.outputs[0].dtype, {std::ssize(y)}, y));
  check_exact(gpu, test);
}

}  // namespace

TEST_CASE("folding: a narrow integer that is cast keeps the fraction that is then subtracted") {
  const DType dtype = GENERATE(DType::uint8, DType::int8, DType::uint16, DType::int16, DType::boolean);
  check_values(Device(), Chain(dtype, kBakedLength).cast(DType::float32).with("Sub", 127.5), dtype, {0, 1, 1},
               {-127.5, -126.5, -126.5});
}

TEST_CASE("folding: float steps keep their order, their zeros and their infinities") {
  const Device gpu;
  constexpr DType kFloat = DType::float32;
  const auto floats = [] { return Chain(DType::float32, kBakedLength); };
  const double nan = std::nan("");
  check_values(gpu, floats().with("Div", 0), kFloat, {5, -5, 0}, {HUGE_VAL, -HUGE_VAL, nan});
  check_values(gpu, floats().with("Mul", 0), kFloat, {5, HUGE_VAL, nan}, {0, nan, nan});
  check_values(gpu, floats().with("Mul", 0x1p80).with("Mul", 0x1p80), kFloat, {0x1p-100}, {0x1p60});
  check_values(gpu, floats().with("Add", 0x1.8p23).with("Sub", 0x1.8p23), kFloat, {0.75, 2.5, -7.25},
               {1, 2, -7});
  check_values(gpu, floats().with_itself("Sub"), kFloat, {3, HUGE_VAL, nan}, {0, nan, nan});
  check_values(gpu, floats().with_itself("Div"), kFloat, {3, HUGE_VAL, 0}, {1, nan, nan});
  check_values(gpu, Chain(DType::int32, kBakedLength).cast(kFloat).cast(DType::int32), DType::int32,
               {0x1p24 + 1}, {0x1p24});
  constexpr DType kHalf = DType::float16;
  check_values(gpu, Chain(kHalf, kBakedLength).with_itself("Sub"), kHalf, {3, HUGE_VAL, nan}, {0, nan, nan});
  check_values(gpu, Chain(kHalf, kBakedLength).with("Sub", 1.5, kHalf), kHalf, {4, 5, 6}, {2.5, 3.5, 4.5});
  check_values(gpu, Chain(kHalf, kBakedLength).with("Max", 1.5, kHalf), kHalf, {-4, 5, -6}, {1.5, 5, 1.5});
}

TEST_CASE("folding: a filter keeps the ends of an integer's range") {
  const Device gpu;
  const DType dtype = GENERATE(DType::uint8, DType::int16);
  const std::string variant = GENERATE("resample_march", "resample_tile", "resample_gather");
  for (const double end : {-HUGE_VAL, HUGE_VAL}) {
    cases::Case test = cases::make_case(
        "flat", {"Resize", {{dtype, {20, 20}}}, {{"sizes", Ints{30, 36}}, {"mode", "linear"}}});
    test.inputs = {cases::listed(testing::tensor_of(dtype, {1}, {end}))};
    test.outputs[0] = {.data = test.inputs[0], .tolerance = 0, .by_value = true};
    check_exact(gpu, test, {variant});
  }
}

TEST_CASE("random chains of sums and products with constants equal their steps, bit for bit") {
  const Device gpu;
  for (std::int64_t round = 0; round < setting("WGOPS_ROUNDS", 24); ++round) {
    Random random(setting("WGOPS_SEED", 1) * 1000003 + round);
    const DType dtype =
        random.pick({DType::float32, DType::float16, DType::uint8, DType::int16, DType::int32});
    Chain chain(dtype, 1000);
    chain.cast(DType::float32);
    for (std::int64_t steps = random.between(2, 6); steps > 0; --steps) {
      const std::string op = random.pick({"Add", "Add", "Sub", "Sub", "Mul", "Mul", "Max", "Min"});
      // No factor is under 1, which could give a subnormal.
      const double constant = op == "Mul" ? random.pick({-1.0, 1.1, 255.0, 1e25, 0.0})
                                          : random.pick({0.0, 0.6, -127.5, 0x1.8p23, -0x1.8p23, 3e38});
      if (random.one_in(6)) chain.then(random.pick({"Neg", "Abs", "Floor", "Relu"}));
      if (op != "Mul" && random.one_in(8)) {
        chain.with_itself(op);
      } else {
        chain.with(op, constant, DType::float32, random.one_in(3));
      }
    }
    check_exact(gpu, chain.on(edge_fill(dtype, random)), {"map_runs"});
  }
}

}  // namespace wgops::test
