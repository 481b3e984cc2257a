// What the harness does for operators that arithmetic bounds.
#include <set>
#include <sstream>

#include "cases/load.hpp"
#include "harness/bench.hpp"
#include "harness/checker.hpp"
#include "harness/flops.hpp"
#include "harness/sweep.hpp"
#include "harness/tune.hpp"
#include "host_support.hpp"

using namespace wgops;
using namespace wgops::harness;

namespace {

Request float_request(const std::string& op, const std::vector<Shape>& shapes, Attributes attributes = {}) {
  Request request{op, {}, std::move(attributes)};
  request.inputs.reserve(shapes.size());
  for (const Shape& shape : shapes) request.inputs.push_back({DType::float32, shape});
  request.outputs = infer_outputs(request);
  return request;
}

/// Two products with a Softmax between them.
cases::Case small_model() {
  const TensorSpec x{DType::float32, {48, 48}};
  const Graph graph{.inputs = {{"x"}},
                    .nodes = {{"MatMul", {"x", "x"}, {"p"}},
                              {"Softmax", {"p"}, {"s"}},
                              {"ReduceSum", {"s"}, {"y"}, {{"axes", Ints{0}}}}},
                    .outputs = {"y"}};
  return cases::make_case("model", {"Graph", {x}}, 0, std::make_shared<const graph::Network>(graph));
}

}  // namespace

TEST_CASE("FLOPs are two for each multiply-add that the shapes call for") {
  const std::int64_t yes = 1;
  CHECK(flops_of(float_request("MatMul", {{7, 1, 2, 3}, {11, 3, 5}})) == 2 * 7 * 11 * 2 * 3 * 5);
  CHECK(flops_of(float_request("Gemm", {{3, 2}, {3, 5}}, {{"transA", yes}})) == 2 * 2 * 3 * 5);
  CHECK(flops_of(float_request("Softmax", {{3, 2}})) == 0);
  const std::vector<Shape> heads{{3, 4, 10, 8}, {3, 2, 10, 8}, {3, 2, 10, 5}};
  CHECK(flops_of(float_request("Attention", heads)) == 2 * 3 * 4 * 10 * 10 * (8 + 5));
  CHECK(flops_of(float_request("Attention", heads, {{"is_causal", yes}})) == 3 * 4 * 10 * 10 * (8 + 5));
  CHECK(flops_of(small_model()) == 2 * 48 * 48 * 48);
  const Attributes halves{{"group", std::int64_t{2}}, {"strides", Ints{3}}};
  CHECK(flops_of(float_request("Conv", {{1, 4, 11}, {6, 2, 5}}, halves)) == 2 * 6 * 3 * 2 * 5);
  CHECK(flops_of(float_request("ConvTranspose", {{1, 4, 11}, {4, 3, 5}}, halves)) == 2 * 4 * 11 * 3 * 5);
}

TEST_CASE("a product's limit is its FLOPs at the peak, and it counts in the mean however few its bytes") {
  const std::vector all{cases::make_case("product", float_request("MatMul", {{160, 160}, {160, 160}})),
                        small_model()};
  std::ostringstream out;
  Console console(out, out, false);
  const auto results =
      bench_cases(Device(), all, {.host_time = false, .profile = true}, console, [](const BenchResult&) {});
  const BenchResult& product = results.at(0);
  INFO(product.outcome.message);
  REQUIRE(product.outcome.message.empty());
  CHECK(product.flops == 2 * 160 * 160 * 160);
  CHECK(product.limit.arithmetic > 0);
  CHECK(product.share() ==
        std::max(product.limit.arithmetic, product.limit.copy.microseconds) / product.time.microseconds);
  CHECK(large_case_shares(results).count == 2);

  const std::vector<DispatchTime>& profile = results.at(1).profile;
  CHECK(profile.size() == results[1].dispatches);
  CHECK(std::ranges::is_sorted(profile, std::greater<>(), &DispatchTime::microseconds));
  CHECK(std::ranges::any_of(profile, [](const DispatchTime& row) {
    return row.flops > 0 && std::ranges::count(row.nodes, "MatMul 'p'") == 1;
  }));
}

TEST_CASE("a costly product is checked by a sample that the budget pays for, on its own inputs") {
  const Device device;
  const cases::Case test = cases::make_case("case", float_request("MatMul", {{200, 100}, {100, 300}}));
  CHECK_FALSE(make_workload(test, device.info().limits).sampled);
  const Workload workload = make_workload(test, device.info().limits, {.above_cost = 3e5});
  CHECK(workload.inputs[1].data == cases::make_inputs(test)[1].data);
  CHECK(workload.outputs[0].values.spec.elements() * 100 <= 300'000);
  CHECK(workload.outputs[0].runs.size() >= 30);
  Noise noise;
  const Checker checker(device, test.request, workload, noise);
  CHECK_FALSE(checker.check(workload.outputs, [&] {
    device.call("MatMul", checker.inputs(), {}, {.outputs = checker.outputs()});
  }));
  CHECK(checker.check(workload.outputs, [] {}));
}

TEST_CASE("a model is tuned kind by kind, and a choice reaches only its own kind") {
  const Device device;
  std::vector all{small_model()};
  for (const kernels::Variant& variant : kernels::all_variants()) {
    for (const kernels::Tunable& tunable : variant.tunables) all[0].tunable_space[tunable.name] = {};
  }
  std::ostringstream out;
  Console console(out, out, false);
  const std::vector<TuneResult> results = tune_cases(device, all, {}, console);
  std::set<std::string> kinds;
  for (const TuneResult& result : results) {
    INFO(result.outcome.message);
    CHECK(result.outcome.message.empty());
    CHECK(kinds.insert(result.kind).second);
    const std::string family = result.outcome.variant.substr(0, result.outcome.variant.find('_'));
    for (const Candidate& candidate : result.candidates) CHECK(candidate.kernel.variant.starts_with(family));
  }
  CHECK(std::ranges::any_of(results, [](const TuneResult& result) { return result.candidates.size() > 1; }));
  CHECK(runtime::tuning_of(device).empty());
}

TEST_CASE("sweeps of long sums are seeded, within their sizes, and read back as case files") {
  for (const char* op : {"Attention", "Conv", "MatMul", "ReduceSum", "ReduceMean", "ReduceMax", "Softmax",
                         "LayerNormalization"}) {
    CAPTURE(op);
    const std::vector<cases::Case> all = sweep_cases(op, 3, 40);
    std::set<DType> dtypes;
    for (const cases::Case& test : all) {
      CHECK((bytes_moved(test.request) >= kSweepMinBytes || flops_of(test) >= kSweepMinFlops));
      CHECK((bytes_moved(test.request) <= kSweepMaxBytes && flops_of(test) <= kSweepMaxFlops));
      dtypes.insert(test.request.outputs[0].dtype);
    }
    CHECK(dtypes.size() == 2);
    CHECK(sweep_cases(op, 3, 5).back().name == all[4].name);
    const std::vector<cases::Case> read = cases::parse_cases(cases::to_case_file(all), "worst.json");
    CHECK(std::ranges::equal(all, read, [](const auto& a, const auto& b) {
      return !b.error && a.request.inputs == b.request.inputs && a.request.attributes == b.request.attributes;
    }));
  }
}
