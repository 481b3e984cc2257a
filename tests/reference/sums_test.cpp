// The error bounds of long sums, and the reference of graphs. The values are held by cases/test and by ONNX's
// tests.
#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "cases/expected.hpp"
#include "host_support.hpp"
#include "reference/graph.hpp"

using namespace wgops;
using namespace wgops::testing;

namespace {

using Floats32 = std::vector<float>;

Floats32 floats_of(const HostTensor& tensor) {
  Floats32 values(tensor.spec.elements());
  std::memcpy(values.data(), tensor.data.data(), tensor.data.size());
  return values;
}

/// Whether the default tolerance passes this as the case's only output.
bool accepted(const cases::Case& test, const Floats32& values) {
  const auto [want, tolerance] = cases::expect(test, cases::input_sources(test)).at(0);
  return !cases::compare(tensor_of(DType::float32, want.spec.shape, {values.begin(), values.end()}), want,
                         tolerance);
}

cases::Case graph_case(Graph graph, const TensorSpec& x) {
  graph.inputs = {{"x", x.dtype}};
  return cases::make_case("graph", {"Graph", {x}}, 0,
                          std::make_shared<const graph::Network>(std::move(graph)));
}

}  // namespace

TEST_CASE("A product's bound passes a plain float32 loop, but not one term less or float16 sums") {
  for (const std::int64_t depth : {3, 100, 4096, 30000}) {
    CAPTURE(depth);
    constexpr std::int64_t kRows = 16;
    const cases::Case test =
        cases::make_case("c", {"MatMul", {{DType::float32, {kRows, depth}}, {DType::float32, {depth}}}});
    const std::vector<HostTensor> inputs = cases::make_inputs(test);
    const auto product = [&, a = floats_of(inputs[0]), b = floats_of(inputs[1])](std::int64_t terms,
                                                                                 DType sums) {
      Floats32 y(kRows);
      for (std::int64_t row = 0; row < kRows; ++row) {
        for (std::int64_t k = 0; k < terms; ++k)
          y[row] = static_cast<float>(decode(sums, encode(sums, y[row] + a[row * depth + k] * b[k])));
      }
      return y;
    };
    CHECK(accepted(test, product(depth, DType::float32)));
    CHECK_FALSE(accepted(test, product(depth - 1, DType::float32)));
    CHECK_FALSE(accepted(test, product(depth, DType::float16)));
  }
}

TEST_CASE("A normalization's bound passes two passes in float32, but not the mean of the squares") {
  constexpr std::int64_t kLength = 768;
  cases::Case test =
      cases::make_case("c", {"LayerNormalization", {{DType::float32, {kLength}}, {DType::float32, {1}}}});
  test.inputs = {cases::fill::Waves{.offset = 1000}, cases::listed(tensor_of(DType::float32, {1}, {1}))};
  const Floats32 x = floats_of(cases::make_inputs(test)[0]);
  const float mean = std::accumulate(x.begin(), x.end(), 0.0F) / kLength;
  const auto normalized = [&](float origin) {
    float squares = 0;
    for (const float value : x) squares += (value - origin) * (value - origin);
    const float variance = squares / kLength - (mean - origin) * (mean - origin);
    Floats32 y = x;
    for (float& value : y) value = (value - mean) / std::sqrt(variance + 1e-5F);
    return y;
  };
  CHECK(accepted(test, normalized(mean)));
  CHECK_FALSE(accepted(test, normalized(0)));
}

TEST_CASE("A Softmax's least shares are held to their own size") {
  cases::Case test = cases::make_case("c", {"Softmax", {{DType::float32, {2}}}});
  test.inputs = {cases::listed(tensor_of(DType::float32, {2}, {0, -40}))};
  CHECK(accepted(test, {1, std::exp(-40.0F)}));
  CHECK_FALSE(accepted(test, {1, std::exp(-40.001F)}));
}

TEST_CASE("A sample of a huge Softmax reads each of its rows a few times, not once for each element") {
  constexpr std::uint64_t kLength = 50000;
  std::uint64_t reads = 0;
  const std::vector<reference::Source> zeros{[&](std::uint64_t) { return ++reads, 0; }};
  reference::Indices indices(1000);
  std::iota(indices.begin(), indices.end(), 777777 * kLength);
  const HostTensor sample =
      reference::sample({"Softmax", {{DType::float32, {1000000, kLength}}}}, zeros, indices);
  CHECK(values_of(sample) == Values(indices.size(), static_cast<float>(1.0 / kLength)));
  CHECK(reads < 10 * kLength);
}

TEST_CASE("A graph with 2^200 paths reads its input a few times") {
  Graph graph;
  std::string last = "x";
  for (int i = 0; i < 200; ++i) {
    const std::string turned = fmt::format("t{}", i);
    const std::string next = fmt::format("y{}", i);
    graph.nodes.push_back({"Transpose", {last}, {turned}});
    graph.nodes.push_back({"Max", {std::exchange(last, next), turned}, {next}});
  }
  graph.outputs = {last};
  const cases::Case test = graph_case(graph, {DType::int32, {2, 2}});
  std::uint64_t reads = 0;
  const std::vector<reference::Source> own_index{[&](std::uint64_t index) { return ++reads, index; }};
  const std::vector<reference::Indices> samples{{1, 3}};
  CHECK(values_of(reference::estimate(*test.network, test.request, own_index, samples)[0].values) ==
        Values{2, 3});
  CHECK(reads < 200);
}

TEST_CASE("A graph's bound carries a product's error through the later nodes, and stays tight") {
  const cases::Case test =
      graph_case({.nodes = {{"MatMul", {"x", "x"}, {"p"}}, {"Softmax", {"p"}, {"y"}}}, .outputs = {"y"}},
                 {DType::float32, {40, 40}});
  const Floats32 x = floats_of(cases::make_inputs(test)[0]);
  const auto computed = [&](float factor) {
    Floats32 y(x.size());
    for (std::size_t row = 0; row < y.size(); row += 40) {
      float sum = 0;
      for (std::size_t column = 0; column < 40; ++column) {
        float product = 0;
        for (std::size_t k = 0; k < 40; ++k) product += x[row + k] * x[k * 40 + column];
        sum += y[row + column] = std::exp(factor * product);
      }
      for (std::size_t column = 0; column < 40; ++column) y[row + column] /= sum;
    }
    return y;
  };
  CHECK(accepted(test, computed(1)));
  CHECK_FALSE(accepted(test, computed(1.001F)));
}
