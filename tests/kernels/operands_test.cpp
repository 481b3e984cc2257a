// Valid operands that are easy to refuse by mistake.
#include <wgops/model.hpp>

#include <cmath>
#include <cstdint>
#include <limits>

#include "host_support.hpp"

namespace wgops::test {
namespace {

template <class T>
Graph::Constant constant_of(const std::string& name, DType dtype, const std::vector<T>& values) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
  return {name, {dtype, {std::ssize(values)}}, {bytes.begin(), bytes.end()}};
}

template <class T>
std::vector<T> run_on(const Graph& graph, const std::vector<T>& x) {
  const Device gpu;
  const Tensor y = Model(gpu, graph).run({{"x", gpu.upload(std::span(x), {std::ssize(x)})}})[0];
  return y.download<T>();
}

}  // namespace

TEST_CASE("a uint64 operand may be 2^63 or more") {
  using Values = std::vector<std::uint64_t>;
  constexpr std::uint64_t kMost = std::numeric_limits<std::uint64_t>::max();
  const Graph graph{.inputs = {{"x", DType::uint64}},
                    .constants = {constant_of("most", DType::uint64, Values{kMost}),
                                  constant_of("less", DType::uint64, Values{kMost - 2}),
                                  constant_of("one", DType::uint64, Values{1}),
                                  constant_of("pads", DType::uint64, Values{0, 1})},
                    .nodes = {{"Slice", {"x", "one", "most"}, {"rest"}},
                              {"Clip", {"rest", "", "less"}, {"held"}},
                              {"Pad", {"held", "pads", "most"}, {"y"}}},
                    .outputs = {"y"}};
  CHECK(run_on(graph, Values{1, 7, kMost - 1}) == Values{7, kMost - 2, kMost});
}

TEST_CASE("Concat skips an empty input of any shape") {
  const Device gpu;
  const std::vector<float> values{1, 2};
  const Tensor x = gpu.upload(std::span(values), {2, 1});
  const Tensor y =
      gpu.call("Concat", {gpu.empty({DType::float32, {0}}), x, gpu.empty({DType::float32, {0, 5}}), x},
               {{"axis", 1}})[0];
  CHECK(y.spec().shape == Shape{2, 2});
  CHECK(y.download<float>() == std::vector<float>{1, 1, 2, 2});
}

TEST_CASE("the host works out a shape in float64, which the GPU refuses by name") {
  // 100 * 0.29 is just under 29 in float64, and 29 in float32.
  const Graph graph{.inputs = {{"x", DType::float32}},
                    .constants = {constant_of("ratio", DType::float64, std::vector{0.29}),
                                  constant_of("start", DType::int64, Ints{0})},
                    .nodes = {{"Shape", {"x"}, {"length"}},
                              {"Cast", {"length"}, {"wide"}, {{"to", "float64"}}},
                              {"Mul", {"wide", "ratio"}, {"part"}},
                              {"Cast", {"part"}, {"end"}, {{"to", "int64"}}},
                              {"Slice", {"x", "start", "end"}, {"y"}}},
                    .outputs = {"y"}};
  CHECK(run_on(graph, std::vector<float>(100)).size() == 28);
  const TensorSpec wide{DType::float64, {2}};
  testing::check_refused<Unsupported>([&] { Plan({"Mul", {wide, wide}}); }, {"Mul", "A is float64"});
  testing::check_refused<Unsupported>([&] { Plan({"Cast", {wide}, {{"to", "int64"}}}); },
                                      {"Cast", "float64", "int64"});
}

TEST_CASE("the host reduces a shape in float64") {
  const Graph graph{.inputs = {{"x", DType::float32}},
                    .constants = {constant_of("ratios", DType::float64, std::vector{100.0, 0.29}),
                                  constant_of("start", DType::int64, Ints{0})},
                    .nodes = {{"ReduceProd", {"ratios"}, {"part"}},
                              {"Cast", {"part"}, {"end"}, {{"to", "int64"}}},
                              {"Slice", {"x", "start", "end"}, {"y"}}},
                    .outputs = {"y"}};
  CHECK(run_on(graph, std::vector<float>(100)).size() == 28);
  testing::check_refused<Unsupported>([&] { Plan({"ReduceProd", {{DType::float64, {2}}}}); },
                                      {"ReduceProd", "data is float64"});
}

TEST_CASE("the host works out a table of positions in float64") {
  constexpr std::int64_t kRows = 100;
  std::vector<double> rates(40);
  for (std::size_t i = 0; i < rates.size(); ++i) rates[i] = 1e6 / static_cast<double>(i + 3);
  const Graph::Node outer_product =
      GENERATE(Graph::Node{"Mul", {"column", "rates"}, {"angles"}},
               Graph::Node{"Einsum", {"wide", "rates"}, {"angles"}, {{"equation", "i,j->ij"}}});
  const Graph graph{
      .inputs = {{"x", DType::float32}},
      .constants = {constant_of("rates", DType::float64, rates), constant_of("zero", DType::int64, Ints{0}),
                    constant_of("one", DType::int64, Ints{1})},
      .nodes = {{"Shape", {"x"}, {"length"}},
                {"Range", {"zero", "length", "one"}, {"positions"}},
                {"Cast", {"positions"}, {"wide"}, {{"to", "float64"}}},
                {"Unsqueeze", {"wide", "one"}, {"column"}},
                outer_product,
                {"Sin", {"angles"}, {"table"}},
                {"Cast", {"table"}, {"y"}, {{"to", "float32"}}}},
      .outputs = {"y"}};
  std::vector<float> expected;
  for (std::int64_t row = 0; row < kRows; ++row) {
    for (const double rate : rates)
      expected.push_back(static_cast<float>(std::sin(static_cast<double>(row) * rate)));
  }
  CHECK(run_on(graph, std::vector<float>(kRows)) == expected);
}

}  // namespace wgops::test
