// Random problems of the operators with long sums, through every variant and every value of every tunable.
// WGOPS_ROUNDS and WGOPS_SEED work as in property_test.cpp. WGOPS_EVERY_VALUE=0 stops after those rounds.
// On a software adapter, tiled products get a few of their values, unless WGOPS_EVERY_VALUE=1.
#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "harness/test.hpp"
#include "kernels/placed_run.hpp"
#include "kernels/random_decomposed.hpp"
#include "kernels/random_sums.hpp"
#include "ops/operator.hpp"
#include "runtime/adapter.hpp"

namespace wgops::test {
namespace {

/// Past these, a variant that has not had all its values fails the test.
constexpr std::int64_t kMostExtraProblems = 600;

/// A software adapter takes up to 15 seconds to compile a tiled product. This many turns reach every value of
/// most of its tunables, and the seed picks which of the tile's sizes.
constexpr std::int64_t kFewTurns = 4;

using Names = std::vector<std::string>;

enum Machine : std::size_t { kOwnLimits, kDefaultLimits, kTinyBindings, kSegments };

/// Values on which a careless formula fails: ties and NaNs, huge exponents, a mean far from 0.
void give_hard_values(cases::Case& test, std::string_view op, Random& random) {
  const DType dtype = test.request.inputs[0].dtype;
  if (!is_float(dtype)) return;
  const auto seed = static_cast<std::uint64_t>(random.between(0, 1000));
  const auto with = [&](std::initializer_list<double> specials, double scale) {
    HostTensor list =
        cases::make_tensor({dtype, {random.pick({7, 101, 1009})}}, cases::fill::Normal{seed, scale});
    for (const double value : specials)
      list.set_bits(random.between(0, list.spec.shape[0] - 1), encode(dtype, value));
    return cases::listed(std::move(list));
  };
  if (op.find("Max") != op.npos || op.find("Min") != op.npos) {
    test.inputs[0] =
        random.one_in(2) ? cases::fill::RandomIntegers{seed, -9, -6} : with({NAN, HUGE_VAL, -HUGE_VAL}, 1);
  } else if (op.ends_with("Softmax") || op == "ReduceLogSumExp") {
    test.inputs[0] = with({-HUGE_VAL, -HUGE_VAL}, random.pick({1.0, 300.0}));
  } else if (op.ends_with("Normalization")) {
    test.inputs[0] = cases::fill::Waves{.offset = dtype == DType::float32 ? 3000.0 : 300.0, .scale = 4};
  } else if (op == "ReduceProd" || op == "ReduceLogSum") {
    test.inputs[0] = cases::fill::Waves{.offset = 1, .scale = 0.02};
  }
}

/// How often each variant has run with its tunables forced.
class Turns {
 public:
  /// With `few_from`, values are taken from that number on, and the tiled products get only a few turns.
  Turns(const std::vector<const ops::Operator*>& operators, Names only, std::optional<std::int64_t> few_from)
      : only_(std::move(only)), few_from_(few_from) {
    for (const ops::Operator* op : operators) {
      for (const std::string_view variant : op->variants) {
        if (only_.empty() || std::ranges::count(only_, variant) > 0) counts_[std::string(variant)];
      }
    }
  }

  /// Empty if all have had every value.
  std::string unfinished() const {
    const auto found =
        std::ranges::find_if(counts_, [&](const auto& entry) { return left(entry.first) > 0; });
    return found == counts_.end() ? "" : found->first;
  }

  /// The applicable variant with the most values left, and its next ones. Once none has any, a random choice.
  KernelChoice next(const kernels::Plan& plan, Random& random) const {
    std::vector<std::string> applicable;
    for (const kernels::Stage& stage : plan.stages) {
      std::ranges::copy_if(stage.applicable, std::back_inserter(applicable),
                           [&](const std::string& variant) { return counts_.contains(variant); });
    }
    if (!only_.empty() && (applicable.empty() || random.one_in(2)))
      applicable = {only_[random.between(0, std::ssize(only_) - 1)]};
    if (applicable.empty()) return {};
    KernelChoice choice{
        std::ranges::max(applicable, {}, [&](const std::string& variant) { return left(variant); })};
    const bool in_turn = left(choice.variant) > 0;
    if (!in_turn) choice.variant = applicable[random.between(0, std::ssize(applicable) - 1)];
    for (const auto& [name, values] : kernels::find_variant(choice.variant)->tunables) {
      if (in_turn || random.one_in(3))
        choice.tunables[name] =
            values[(in_turn ? few_from_.value_or(0) + counts_.at(choice.variant) : random.between(0, 59)) %
                   values.size()];
    }
    return choice;
  }

  std::int64_t left(const std::string& variant) const {
    std::int64_t most = 1;
    const std::vector<kernels::Tunable>& tunables = kernels::find_variant(variant)->tunables;
    for (const kernels::Tunable& tunable : tunables) most = std::max(most, std::ssize(tunable.values));
    if (few_from_ && std::ranges::count(tunables, "TILE_DEPTH", &kernels::Tunable::name) > 0)
      most = std::min(most, kFewTurns);
    return most - counts_.at(variant);
  }

  void count(const std::string& variant) { ++counts_.at(variant); }

 private:
  Names only_;
  std::optional<std::int64_t> few_from_;
  std::map<std::string, std::int64_t> counts_;
};

/// Returns what is wrong. Views with strides cannot lie in segments, and `run_placed` checks one output.
std::string run_somewhere(const Device& gpu, std::size_t machine, const cases::Case& test, Random& random) {
  // Each box of a split tensor would get a shader of its own.
  const bool prepared = machine < kTinyBindings && random.one_in(2);
  if (machine != kSegments && test.outputs.size() == 1) {
    const Layout layout{.offset = random.pick<std::uint64_t>({0, 0, 0, 0, 4, 8, 268}),
                        .arena = random.one_in(8),
                        .pitch = random.pick<std::int64_t>({0, 0, 0, 0, 0, 0, 1, 16}),
                        .pitched_axis = random.pick<std::size_t>({0, 1, 1, 2}),
                        .prepared = prepared,
                        .checks_bounds = random.one_in(5)};
    try {
      const std::string fault = run_placed(gpu, test, layout);
      return fault.empty() ? "" : fmt::format("{} ({})", fault, to_string(layout));
    } catch (const Error& error) {
      return fmt::format("{} ({})", error.what(), to_string(layout));
    }
  }
  harness::TestSettings settings{.unprepared = !prepared};
  if (random.one_in(3)) settings.offset = 264;
  return harness::test_case(gpu, test, settings).message;
}

/// Tests the operators for whose name `belongs` holds. It forces all their variants, or `only` some where the
/// others belong to other families.
void check_operators(const std::function<bool(std::string_view)>& belongs, const Names& only) {
  const std::vector<Device> devices{
      Device(), Device({.limits = Limits{}, .optional_features = false}),
      Device({.limits = Limits{.max_binding_bytes = 4096, .max_workgroups = 24}}), Device()};
  runtime::set_segment_bytes(devices[kSegments], 8192);
  std::vector<const ops::Operator*> operators;
  std::ranges::copy_if(ops::all_operators(), std::back_inserter(operators),
                       [&](const ops::Operator* op) { return belongs(op->name()); });
  REQUIRE_FALSE(operators.empty());

  const std::int64_t rounds = std::max<std::int64_t>(setting("WGOPS_ROUNDS", 24) / 4, std::ssize(operators));
  const std::int64_t seed = setting("WGOPS_SEED", 1);
  const bool every_value = setting("WGOPS_EVERY_VALUE", 1) == 1;
  const bool few = setting("WGOPS_EVERY_VALUE", devices[kOwnLimits].info().software ? 0 : 1) == 0;
  // Families that share a variant start at different values.
  const std::string_view family = operators[0]->id;
  Turns turns(operators, only,
              few ? std::optional(std::accumulate(family.begin(), family.end(), seed)) : std::nullopt);
  for (std::int64_t round = 0;
       round < rounds || (every_value && !turns.unfinished().empty() && round < rounds + kMostExtraProblems);
       ++round) {
    Random random(seed * 1000003 + round);
    const std::string_view op = operators[round % operators.size()]->name();
    std::size_t machine = random.pick(
        {kOwnLimits, kOwnLimits, kOwnLimits, kDefaultLimits, kDefaultLimits, kTinyBindings, kSegments});
    const std::int64_t elements = machine >= kTinyBindings ? 4000 : random.pick({300, 8000, 40000});
    CAPTURE(op, seed, round, machine);
    const bool own = has_own_draw(op);
    cases::Case test = cases::make_case(fmt::format("seed_{}_round_{}", seed, round),
                                        (own ? random_own_request : random_sum_request)(op, random, elements),
                                        own ? 0 : round);
    if (own && machine >= kTinyBindings && !fits_bindings(test, 4096)) machine = kDefaultLimits;
    const Device& gpu = devices[machine];
    if (!own && random.one_in(3)) give_hard_values(test, op, random);
    const auto check = [&](const std::string& fault) {
      CHECKED_ELSE(fault.empty()) FAIL_CHECK(fault << '\n' << cases::to_case_file({&test, 1}));
    };
    if (round < rounds) check(run_somewhere(gpu, machine, test, random));

    // Only the adapter's own limits allow every value of every tunable.
    if (machine != kOwnLimits && round >= rounds) continue;
    test.kernel = turns.next(ops::make_plan(test.request, {.limits = gpu.info().limits,
                                                           .features = runtime::features_of(gpu.info())}),
                             random);
    if (test.kernel.variant.empty() || (round >= rounds && turns.left(test.kernel.variant) <= 0)) continue;
    if (machine != kOwnLimits) test.kernel.tunables.clear();
    const std::string fault = run_somewhere(gpu, machine, test, random);
    // The operands' places may rule out a variant that would otherwise apply.
    if (fault.find("does not apply") != std::string::npos) continue;
    check(fault);
    if (machine == kOwnLimits) turns.count(test.kernel.variant);
  }
  INFO(turns.unfinished());
  if (every_value) CHECK(turns.unfinished().empty());
}

void check_family(bool (*belongs)(std::string_view), const Names& only = {}) {
  check_operators([&](std::string_view op) { return belongs(op) && !has_own_draw(op); }, only);
}

void check_named(const Names& names, const Names& only = {}) {
  check_operators([&](std::string_view op) { return std::ranges::count(names, op) > 0; }, only);
}

}  // namespace

TEST_CASE("random products agree with the reference") {
  check_family([](std::string_view op) { return is_one_of(op, {"MatMul", "Gemm"}); });
}

TEST_CASE("tiles of odd widths load aligned factors") {
  const Device gpu;
  for (const DType dtype : {DType::float32, DType::float16}) {
    for (const std::int64_t side : {24, 40, 48, 80, 96}) {
      for (const bool wide : {false, true}) {
        cases::Case test = cases::make_case("tiles", {.op = "Gemm",
                                                      .inputs = {{dtype, {200, 64}}, {dtype, {200, 64}}},
                                                      .attributes = {{"transB", 1}}});
        test.kernel = {"matmul_tiled",
                       {{"TILE_ROWS", wide ? side : 128},
                        {"TILE_COLUMNS", wide ? 128 : side},
                        {"BLOCK_ROWS", 8},
                        {"BLOCK_COLUMNS", side < 48 ? 4 : 8},
                        {"TILE_DEPTH", 16},
                        {"SLICES", 1}}};
        const std::string fault = run_placed(gpu, test, {.prepared = true});
        CAPTURE(side, wide, fault);
        CHECK(fault.empty());
      }
    }
  }
}

TEST_CASE("the parts of Winograd's split sums fit a binding") {
  const Limits limits{.max_binding_bytes = 65536};
  const Request request{.op = "Conv",
                        .inputs = {{DType::float32, {1, 64, 10, 10}}, {DType::float32, {16, 64, 3, 3}}}};
  const kernels::Plan plan =
      ops::make_plan(request, {.limits = limits, .kernel = {"matmul_winograd", {{"SUM_SPLITS", 256}}}});
  REQUIRE(plan.dispatches.size() > 1);
  for (const kernels::Dispatch& dispatch : plan.dispatches) {
    for (const kernels::Binding& binding : dispatch.bindings) CHECK(binding.size <= limits.max_binding_bytes);
  }
}

TEST_CASE("random reductions agree with the reference") {
  check_family([](std::string_view op) {
    return op.starts_with("Reduce") || op.starts_with("Arg") || op.starts_with("Global") || op == "CumSum";
  });
}

TEST_CASE("a few long rows each take one large workgroup") {
  const Device gpu;
  for (const char* op : {"ArgMax", "ReduceMax", "ReduceSum"}) {
    Request request{.op = op, .inputs = {{DType::float16, {5, 40001}}}, .attributes = {{"axes", Ints{1}}}};
    if (request.op == "ArgMax") request.attributes = {{"axis", 1}};
    const cases::Case test = cases::make_case("long_rows", request);
    CAPTURE(op);
    const Limits& limits = gpu.info().limits;
    CHECK((ops::make_plan(test.request, {.limits = limits}).dispatches.size() == 1) ==
          (limits.max_workgroup_size >= 1024));
    for (const bool prepared : {false, true}) {
      const std::string fault = run_placed(gpu, test, {.prepared = prepared});
      CAPTURE(fault);
      CHECK(fault.empty());
    }
  }
}

TEST_CASE("long rows are split if their narrow results would leave too few workgroups") {
  const auto dispatches = [](DType dtype) {
    const Request request{
        .op = "ReduceSum", .inputs = {{dtype, {120, 300001}}}, .attributes = {{"axes", Ints{1}}}};
    Limits limits;
    limits.max_workgroup_size = 1024;
    limits.max_binding_bytes = 1 << 30;
    return ops::make_plan(request, {.limits = limits}).dispatches.size();
  };
  CHECK(dispatches(DType::float32) == 1);
  CHECK(dispatches(DType::float16) == 2);
}

TEST_CASE("random normalizations agree with the reference") {
  check_family([](std::string_view op) {
    return op.ends_with("Softmax") || op.ends_with("Normalization") || op == "LRN";
  });
}

TEST_CASE("a team holds long rows, along the last axis or an outer one") {
  const Device gpu;
  Random random(1);
  const auto check = [&](Request request) {
    cases::Case test = cases::make_case("held", request);
    give_hard_values(test, request.op, random);
    test.kernel = {"normalize_held"};
    const std::string fault = run_placed(gpu, test, {.prepared = true});
    CAPTURE(request.op, request.inputs[0].shape, fault);
    CHECK(fault.empty());
  };
  for (const Shape& shape : {Shape{3, 20001, 1}, Shape{5, 4104, 1}, Shape{2, 1501, 37}, Shape{9, 301, 7}})
    check({"Softmax", {{DType::float16, shape}}, {{"axis", 1}}});
  for (const std::int64_t length : {1023, 6146}) {
    const TensorSpec weights{DType::float32, {length}};
    check({"LayerNormalization", {{DType::float32, {67, length}}, weights, weights}});
  }
}

TEST_CASE("a row of one huge value is normalised to zeros") {
  const Device gpu;
  const TensorSpec row{DType::float32, {771}};
  const TensorSpec rows{DType::float32, {3, 771}};
  for (const char* variant : {"normalize_held", "normalize_rows", "normalize_passes"}) {
    cases::Case test = cases::make_case("huge", {"LayerNormalization", {rows, row}});
    test.kernel = {variant};
    const HostTensor x = cases::make_tensor(rows, cases::fill::Waves{.offset = 1.2345e37, .scale = 0});
    const HostTensor scale = cases::make_tensor(row, cases::fill::Waves{.offset = 1, .scale = 0});
    const std::string fault = run_placed(gpu, test, {x, scale}, HostTensor(rows), {.prepared = true});
    CAPTURE(variant, fault);
    CHECK(fault.empty());
  }
}

TEST_CASE("random convolutions agree with the reference") {
  check_family([](std::string_view op) { return op.starts_with("Conv"); });
}

TEST_CASE("random pools agree with the reference") {
  check_family([](std::string_view op) { return op.ends_with("Pool") && !op.starts_with("Global"); });
}

TEST_CASE("random attentions agree with the reference") {
  check_family([](std::string_view op) { return op.ends_with("Attention"); }, {"attention_tiled"});
}

TEST_CASE("an attention with one query goes through its keys as through a cache") {
  const Device gpu;
  for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
    for (const std::int64_t keys : {1, 77, 3001}) {
      const TensorSpec cache{dtype, {2, 2, keys, 40}};
      cases::Case test = cases::make_case(
          "one_query", {.op = "Attention", .inputs = {{dtype, {2, 6, 1, 40}}, cache, cache}});
      test.kernel = {"attention_decode"};
      const std::string fault = run_placed(gpu, test, {.prepared = keys == 77});
      CAPTURE(dtype, keys, fault);
      CHECK(fault.empty());
    }
  }
}

TEST_CASE("an infinite value in the last row of a cache gives infinity") {
  const Device gpu;
  for (const DType dtype : {DType::float32, DType::float16}) {
    const TensorSpec query{dtype, {1, 1, 1, 8}};
    const TensorSpec cache{dtype, {1, 1, 3, 8}};
    cases::Case test = cases::make_case("infinite", {.op = "Attention", .inputs = {query, cache, cache}});
    test.kernel = {"attention_decode"};
    HostTensor values(cache);
    HostTensor expected(query);
    values.set_bits(2 * 8 + 5, encode(dtype, HUGE_VAL));
    expected.set_bits(5, encode(dtype, HUGE_VAL));
    const std::string fault =
        run_placed(gpu, test, {HostTensor(query), HostTensor(cache), values}, expected, {});
    CAPTURE(dtype, fault);
    CHECK(fault.empty());
  }
}

TEST_CASE("an attention with one query is spelled out if the caller asks for that") {
  const TensorSpec cache{DType::float32, {1, 2, 77, 40}};
  const Request request{.op = "Attention", .inputs = {{DType::float32, {1, 2, 1, 40}}, cache, cache}};
  const auto decodes = [&](const KernelChoice& kernel) {
    return std::ranges::count(ops::make_plan(request, {.kernel = kernel}).stages, "attention_decode",
                              &kernels::Stage::variant) > 0;
  };
  CHECK(decodes({}));
  CHECK(!decodes({"matmul_tiled"}));
  CHECK(!decodes({.tunables = {{"FUSE", 0}}}));
}

TEST_CASE("random attentions over a cache agree with the reference") {
  check_named({"GroupQueryAttention"}, {"attention_decode"});
}

TEST_CASE("random quantized products agree with the reference") { check_named({"MatMulNBits"}); }

TEST_CASE("a quantized matrix meets one long row in unrolled steps, and many rows in tall tiles") {
  const Device gpu;
  for (const auto& [rows, kernel] :
       {std::pair(1, KernelChoice{"quantized_rows", {{"TEAM", 8}}}),
        std::pair(300,
                  KernelChoice{
                      "quantized_half",
                      {{"TILE_ROWS", 256}, {"TILE_COLUMNS", 64}, {"BLOCK_ROWS", 8}, {"TILE_DEPTH", 32}}})}) {
    cases::Case test = cases::make_case(
        "quantized",
        {"MatMulNBits",
         {{DType::float16, {rows, 1024}}, {DType::uint8, {72, 32, 16}}, {DType::float16, {72, 32}}},
         {{"K", 1024}, {"N", 72}, {"bits", 4}, {"block_size", 32}, {"accuracy_level", 4}}});
    test.kernel = kernel;
    const std::string fault = run_placed(gpu, test, {.prepared = true});
    CAPTURE(rows, fault);
    CHECK(fault.empty());
  }
}

TEST_CASE("random dynamic quantizations agree with the reference") { check_named({"DynamicQuantizeLinear"}); }

TEST_CASE("random integer products agree with the reference") {
  check_named({"MatMulInteger", "ConvInteger"}, {"matmul_tiled"});
}

TEST_CASE("random selections agree with the reference") {
  check_named({"TopK", "ScatterElements", "ScatterND", "Unique", "NonMaxSuppression", "RoiAlign"});
}

TEST_CASE("random recurrences agree with the reference") {
  check_named({"RNN", "GRU", "LSTM", "LinearAttention"});
}

}  // namespace wgops::test
