#include <algorithm>
#include <set>
#include <sstream>

#include "cases/load.hpp"
#include "graph/plan.hpp"
#include "harness/checker.hpp"
#include "harness/html.hpp"
#include "harness/json.hpp"
#include "harness/sweep.hpp"
#include "host_support.hpp"

using namespace wgops;
using namespace wgops::harness;
using namespace wgops::testing;

namespace {

bool holds(const std::optional<std::string>& text, const std::string& part) {
  UNSCOPED_INFO(text.value_or("nothing"));
  return text && text->find(part) != std::string::npos;
}

/// A case on a device, with the means to play a faulty kernel.
struct Stage {
  Stage(const Request& request, bool sampled)
      : test(cases::make_case("case", request)),
        workload(make_workload(test, device.info().limits, sampled ? Sampling{0} : Sampling{})),
        checker(device, test.request, workload, noise) {}

  void run() const {
    device.call(test.request.op, checker.inputs(), test.request.attributes, {.outputs = checker.outputs()});
  }

  /// The word that holds the byte at `position` from the output's start, which may lie outside it.
  Tensor word_at(std::int64_t position) const {
    const Tensor& output = checker.outputs()[0];
    return device.view(output.buffer(), {DType::uint8, {4}}, (output.offset() + position) / 4 * 4);
  }

  std::optional<std::string> check_flipping(std::int64_t position) const {
    return checker.check(workload.outputs, [&] {
      run();
      std::vector<std::uint8_t> word = word_at(position).download<std::uint8_t>();
      word[position & 3] ^= 1;
      word_at(position).write(std::as_bytes(std::span(word)));
    });
  }

  Device device;
  Noise noise;
  cases::Case test;
  Workload workload;
  Checker checker;
};

BenchResult timed(const std::string& name, std::uint64_t bytes, double microseconds, double spread = 0) {
  return {.outcome = {.op = "ai.onnx.Tile", .name = name},
          .bytes = bytes,
          .time = {microseconds, spread},
          .limit = {{10}}};
}

/// A case of one kind, on which the second candidate takes `ratio` of the default's time.
TuneResult tuned(const std::string& variant, double ratio, bool won) {
  return {.kind = "kind",
          .candidates = {{{"default"}, {}, {100}}, {{variant}, {}, {100 * ratio}}},
          .winner = won ? std::optional<std::size_t>(1) : std::nullopt};
}

}  // namespace

TEST_CASE("poison fails every element that is not written, whatever it should be") {
  for (const DType dtype : {DType::uint8, DType::int8, DType::uint16, DType::float16, DType::bfloat16}) {
    // Every value of the dtype, under a tolerance far wider than any in use.
    const std::int64_t count = std::int64_t{1} << (8 * dtype_size(dtype));
    Stage stage({"Tile", {{dtype, {count}}}, {{"repeats", Ints{1}}}}, false);
    Expected& expected = stage.workload.outputs[0];
    for (std::int64_t i = 0; i < count; ++i) expected.values.set_bits(i, i);
    expected.tolerance = {.absolute = 1.5, .relative = 0.1, .allow_nan = true};
    CHECK(holds(stage.checker.check(stage.workload.outputs, [] {}),
                std::to_string(count) + " of " + std::to_string(count)));
  }
}

TEST_CASE("a wrong element, and a byte written on either side of the output, are found") {
  const Stage stage({"Transpose", {{DType::uint8, {3, 7}}}}, false);
  CHECK_FALSE(stage.checker.check(stage.workload.outputs, [&] { stage.run(); }));
  CHECK(holds(stage.check_flipping(20), "1 of 21 elements is wrong; the first is at index 20 [6, 2]"));
  CHECK(holds(stage.check_flipping(21), "byte 1 after the output"));
  CHECK(holds(stage.check_flipping(270), "byte 250 after the output"));
  CHECK(holds(stage.check_flipping(-1), "byte 1 before the output"));
  // The results of the runs before must not pass for this one's.
  CHECK(holds(stage.checker.check(stage.workload.outputs, [] {}), "21 of 21"));
}

TEST_CASE("a sampled check passes the kernel on inputs filled by the GPU, and finds faults") {
  // Longer than the block of noise, so that its copies must line up.
  const Stage stage({"Transpose", {{DType::uint8, {2039, 2053}}}}, true);
  const std::int64_t last = 2039 * 2053 - 1;
  REQUIRE(stage.workload.inputs.at(0).data.empty());
  CHECK_FALSE(stage.checker.check(stage.workload.outputs, [&] { stage.run(); }));
  CHECK(holds(stage.check_flipping(0), "index 0"));
  CHECK(holds(stage.check_flipping(2038), "[0, 2038]"));
  CHECK(holds(stage.check_flipping(last), "[2052, 2038]"));
  CHECK(holds(stage.check_flipping(last + 1), "byte 1 after the output"));
  CHECK(stage.checker.check(stage.workload.outputs, [] {}));
}

TEST_CASE("a sample thinned from the whole result passes the kernel too") {
  const Stage stage({"Transpose", {{DType::int16, {301, 403}}}}, false);
  const std::vector<Expected> sample = thin_out(stage.workload.outputs, stage.test.request);
  CHECK(sample[0].values.spec.elements() < 20'000);
  CHECK_FALSE(stage.checker.check(sample, [&] { stage.run(); }));
  CHECK(stage.checker.check(sample, [] {}));
}

TEST_CASE("a rotation exceeds the caches, shares one output buffer and needs one shader") {
  const Device host;
  const Device device = Device::wrap(host.handle());  // its adapter is unknown, so it counts as a GPU
  const cases::Case test = cases::make_case("case", {"Transpose", {{DType::uint8, {1501, 1499}}}});
  Noise noise;
  const Rotation rotation(device, test.request.inputs, test.request.outputs, noise);
  const std::vector<Rotation::Set>& sets = rotation.sets();
  CHECK(sets.size() * bytes_moved(test.request) >= 400'000'000);
  CHECK(sets.front().outputs[0].buffer() == sets.back().outputs[0].buffer());
  CHECK(sets[1].outputs[0].offset() % 256 == 0);
  CHECK(sets[1].outputs[0].offset() >= test.request.outputs[0].bytes());
  const std::vector<std::uint8_t> values = sets.back().inputs[0].download<std::uint8_t>();
  CHECK(std::set(values.end() - 10'000, values.end()).size() == 256);
  CHECK(rotation.prepare(test, callee_of(device, test), {}, runtime::Shaders::specialised).size() ==
        sets.size());
  CHECK(runtime::statistics(device).compiled_pipelines == 1);
}

TEST_CASE("the method for GPUs gives a time and a limit") {
  const Device host;
  const std::vector all{cases::make_case("case", {"Transpose", {{DType::float32, {8, 9}}}})};
  std::ostringstream out;
  Console console(out, out, false);
  const auto results = bench_cases(Device::wrap(host.handle()), all, {}, console, [](const BenchResult&) {});
  REQUIRE(results.at(0).outcome.message.empty());
  CHECK(results[0].bytes == 576);
  CHECK(results[0].share().value_or(0) > 0);
  CHECK(results[0].host_microseconds.value_or(0) > 0);
}

TEST_CASE("times are summarised by median and spread, and shares by geometric mean") {
  const Timing timing = summarise({9, 1, 2, 3, 4, 500, 6, 7, 5});
  CHECK(timing.microseconds == 5);
  CHECK(timing.spread == 0.8);
  CHECK_FALSE(differ({100, 0}, {101, 0}));
  CHECK(differ({100, 0}, {103, 0}));
  CHECK_FALSE(differ({100, 0.05}, {110, 0.01}));

  std::vector results{timed("a", 15'000'000, 10), timed("b", 20'000'000, 40), timed("small", 1000, 1000),
                      timed("failed", 20'000'000, 1000)};
  results.back().outcome.status = Status::wrong_result;
  const Shares shares = large_case_shares(results);
  CHECK(shares.count == 2);
  CHECK(std::abs(shares.geometric_mean - 0.5) < 1e-12);
  CHECK(shares.least == 0.25);
}

TEST_CASE("a baseline shows what moved beyond the noise") {
  const TemporaryFolder folder;
  const std::vector old{timed("steady", 1, 100), timed("worse", 1, 100), timed("noisy", 1, 100, 0.2)};
  const std::vector now{timed("steady", 1, 101), timed("worse", 1, 120), timed("noisy", 1, 120),
                        timed("new", 1, 5)};
  std::ostringstream out;
  Console console(out, out, false);
  print_changes(read_baseline(folder.add("old.json", bench_json({}, {}, old))), now, console);
  CHECK(holds(out.str(), "1 of the 3 cases"));
  CHECK(holds(out.str(), "slower  +20.0%"));
  CHECK(holds(out.str(), "Tile worse"));

  const std::string bad = R"({"device": "G", "results": [{"op": "Tile", "case": "a", "time_us": "fast"}]})";
  check_refused([&] { read_baseline(folder.add("bad.json", bad)); },
                {"bad.json", "results[0]", "time_us", "fast"});
  check_refused([&] { read_baseline(folder.add("deep.json", std::string(100'000, '['))); },
                {"deep.json", "nests"});
}

TEST_CASE("users' text stays text, in the page and on the terminal") {
  std::vector results{timed("<script>alert(1)</script>", 1, 1), timed("b", 1, 1)};
  results[1].outcome = {.status = Status::bad_input, .message = "<img src=x>"};
  const std::string page = bench_html({.name = "<blink>"}, {}, results);
  for (const char* markup : {"<script", "<img", "<blink"}) CHECK_FALSE(holds(page, markup));
  CHECK(holds(page, "&#60;script&#62;alert(1)"));

  std::ostringstream out;
  Console(out, out, false).line("a\x1b[2Jb");
  CHECK(out.str() == "a?[2Jb\n");
}

TEST_CASE("a kind is tuned to its best winner, unless that harms another of its cases") {
  const auto entries = [](const std::vector<TuneResult>& results) {
    kernels::Tuning tuning{{"kind", {"stale"}}, {"other", {"kept"}}};
    apply_winners(results, tuning);
    CHECK(tuning["other"].variant == "kept");
    return tuning["kind"].variant;
  };
  CHECK(entries({tuned("a", 0.99, false)}).empty());
  CHECK(entries({tuned("a", 0.9, true), tuned("b", 0.5, true)}) == "b");
  CHECK(entries({tuned("a", 0.9, true), tuned("b", 0.5, true), tuned("b", 1.1, false)}) == "a");
}

TEST_CASE("every memory-bound operator has a sweep, and so do short graphs") {
  std::vector<std::string_view> names{"Graph", "Concat", "DepthToSpace", "Expand", "Gather", "GatherElements",
                                      "Pad",   "Slice",  "SpaceToDepth", "Split",  "Trilu"};
  for (const ops::Operator* op : ops::all_operators()) {
    if (op->in_place) names.push_back(op->name());
  }
  for (const std::string_view op : names) {
    CAPTURE(op);
    const std::vector<cases::Case> all = sweep_cases(op, 3, op == "Graph" ? 100 : 8);
    const std::vector<cases::Case> read = cases::parse_cases(cases::to_case_file(all), "worst.json");
    REQUIRE(read.size() == all.size());
    for (std::size_t i = 0; i < all.size(); ++i) {
      CAPTURE(all[i].name);
      CHECK(bytes_moved(all[i].request) >= kSweepMinBytes);
      CHECK((!read[i].error && read[i].request.inputs == all[i].request.inputs));
      CHECK_FALSE(graph::make_plan(all[i].network.get(), all[i].request, {}).dispatches.empty());
    }
  }
  CHECK_THROWS_AS(sweep_cases("TopK", 1, 1), Unsupported);
}

TEST_CASE("a sweep is seeded, within its sizes, varied, and reads back as a case file") {
  for (const char* op : {"Transpose", "Tile", "Where", "BiasAdd", "Resize"}) {
    CAPTURE(op);
    const std::vector<cases::Case> all = sweep_cases(op, 3, 100);
    const auto [least, most] =
        std::ranges::minmax(all, {}, [](const auto& test) { return bytes_moved(test.request); });
    CHECK(bytes_moved(least.request) >= kSweepMinBytes);
    CHECK(bytes_moved(most.request) <= kSweepMaxBytes);
    CHECK(bytes_moved(most.request) > 8 * bytes_moved(least.request));
    std::set<std::size_t> widths;
    for (const cases::Case& test : all) widths.insert(dtype_size(test.request.outputs[0].dtype));
    CHECK(widths.size() >= (op == std::string("BiasAdd") ? 2 : 3));
    CHECK(sweep_cases(op, 3, 5).back().name == all[4].name);
    CHECK(sweep_cases(op, 4, 5).back().name != all[4].name);

    const std::vector<cases::Case> read = cases::parse_cases(cases::to_case_file(all), "worst.json");
    CHECK(std::ranges::equal(all, read, [](const auto& a, const auto& b) {
      return !b.error && a.request.inputs == b.request.inputs && a.request.attributes == b.request.attributes;
    }));
  }
}
