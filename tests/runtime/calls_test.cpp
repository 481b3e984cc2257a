// Calls on a device's own tensors: their order, their caches, and the bounds on both.
#include <algorithm>
#include <thread>

#include "runtime/bounds.hpp"
#include "runtime/lru.hpp"
#include "runtime/support.hpp"
#include "runtime/tuning.hpp"

using namespace wgops;
using namespace wgops::testing;
using runtime::statistics;

namespace {

std::int64_t resident_megabytes() {
  std::int64_t size = 0;
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> size >> pages;
  REQUIRE(pages > 0);
  return pages * ::sysconf(_SC_PAGESIZE) >> 20;
}

}  // namespace

TEST_CASE("the typed functions compute their operators") {
  const Device device;
  const Tensor x = upload<float>(device, {1, 2, 3, 4}, {1, 2, 2});
  const Tensor bias = upload<float>(device, {10, 20}, {2});
  const std::array mask{true, false};
  using Floats32 = std::vector<float>;
  CHECK(transpose(x, {0, 2, 1}).download<float>() == Floats32{1, 3, 2, 4});
  CHECK(transpose(x).shape() == Shape{2, 2, 1});
  CHECK(tile(bias, {2}).download<float>() == Floats32{10, 20, 10, 20});
  CHECK(where(device.upload(std::span(mask), {2}), x, bias).download<float>() == Floats32{1, 20, 3, 20});
  CHECK(bias_add(x, bias, x).download<float>() == Floats32{12, 24, 16, 28});
  CHECK(resize(bias, {.sizes = {4}, .mode = Interpolation::linear}).download<float>() ==
        Floats32{10, 12.5, 17.5, 20});
  CHECK(tile(bias, {0}).download<float>().empty());
}

TEST_CASE("a write comes after the calls before it, also into a reused buffer") {
  const Device device;
  const Tensor x = upload(device, counting(4), {4});
  const Tensor before = tile(x, {1});
  write(x, counting(4, 10));
  const Tensor after = tile(x, {1});
  // Each upload's buffer returns to the pool while its call is still in the batch.
  const Tensor first = tile(upload(device, counting(4, 20), {4}), {1});
  const Tensor second = tile(upload(device, counting(4, 30), {4}), {1});
  tile(x, {1});
  const Tensor reused = device.empty(x.spec());
  write(reused, counting(4, 40));

  CHECK(before.download<std::int32_t>() == counting(4));
  CHECK(after.download<std::int32_t>() == counting(4, 10));
  CHECK(first.download<std::int32_t>() == counting(4, 20));
  CHECK(second.download<std::int32_t>() == counting(4, 30));
  CHECK(reused.download<std::int32_t>() == counting(4, 40));
}

TEST_CASE("a tensor of several transfer chunks and a partial word comes back whole") {
  Bytes bytes(2 * runtime::kTransferChunkBytes + 3);
  for (std::size_t i = 0; i < bytes.size(); i += 4093) bytes[i] = static_cast<std::uint8_t>(1 + i % 251);
  bytes.back() = 7;
  CHECK((upload(Device(), bytes, {std::ssize(bytes)}).download<std::uint8_t>() == bytes));
}

TEST_CASE("a repeated call reuses everything, and many share a submission") {
  const Device device;
  const Tensor x = upload(device, counting(6), {2, 3});
  transpose(x);
  device.wait();
  const runtime::Statistics before = statistics(device);
  for (int i = 0; i < 1000; ++i) transpose(x);
  const runtime::Statistics after = statistics(device);
  CHECK(after.compiled_pipelines == before.compiled_pipelines);
  CHECK(after.cached_programs == 1);
  CHECK(after.cached_bindings == 1);
  CHECK(after.pooled_buffers == 1);
  CHECK(after.submissions - before.submissions == 1000 / runtime::kMaxBatchCommands);
}

TEST_CASE("200 sequence lengths compile at most 8 pipelines") {
  const Device device;
  for (std::int64_t length = 1; length <= 200; ++length) {
    transpose(device.empty({DType::float16, {2, length, 4, 32}}), {0, 2, 1, 3});
  }
  const std::uint64_t transposes = statistics(device).compiled_pipelines;
  CHECK(transposes <= 8);
  for (std::int64_t length = 1; length <= 200; ++length) {
    where(device.empty({DType::boolean, {1, 1, length, length}}),
          device.empty({DType::float16, {1, 2, length, length}}), device.empty({DType::float16, {}}));
  }
  CHECK(statistics(device).compiled_pipelines - transposes <= 8);
}

TEST_CASE("memory is flat over 100,000 calls of changing shapes that nobody reads") {
  const Device device;
  const auto run = [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) {
      tile(device.empty({DType::int32, {2 + i % 31, 17 + i / 31 % 97}}), {1, 2});
    }
  };
  run(0, 30'000);
  const std::int64_t warm = resident_megabytes();
  run(30'000, 100'000);
  CHECK(resident_megabytes() - warm < 48);
}

TEST_CASE("caches stop growing, and a prepared call outlives its entries in them") {
  const Device device;
  const Prepared early = device.prepare("Transpose", {upload(device, counting(6), {2, 3})});
  const Tensor x = device.empty({DType::int32, {4}});
  const Tensor arena = device.empty({DType::int32, {4096}});
  for (std::size_t i = 0; i < runtime::kMaxBindings + 10; ++i) {
    device.call("Transpose", {x}, {}, {.outputs = {runtime::slice(arena, x.spec(), 4 * i)}});
  }
  CHECK(statistics(device).cached_programs == runtime::kMaxPrograms);
  CHECK(statistics(device).cached_bindings == runtime::kMaxBindings);
  early.run();
  CHECK(early.outputs()[0].download<std::int32_t>() == Words{0, 3, 1, 4, 2, 5});
}

TEST_CASE("the pool is bounded, and caches let go of a freed buffer") {
  const Device device;
  std::vector<Tensor> tensors;
  tensors.reserve(2 * runtime::kMaxPooledBuffers);
  for (std::size_t i = 0; i < 2 * runtime::kMaxPooledBuffers; ++i)
    tensors.push_back(device.empty({DType::int8, {8}}));
  for (const Tensor& tensor : tensors) tile(tensor, {8});
  CHECK(statistics(device).cached_bindings == tensors.size());
  tensors.clear();
  CHECK(statistics(device).pooled_buffers == runtime::kMaxPooledBuffers);
  CHECK(statistics(device).cached_bindings <= runtime::kMaxPooledBuffers);

  for (int i = 0; i < 5; ++i) tensors.push_back(device.empty({DType::int8, {128 << 20}}));
  tensors.clear();
  CHECK(statistics(device).pooled_bytes == runtime::kMaxPooledBytes);
  CHECK(statistics(device).cached_bindings == 0);
}

TEST_CASE("a cache drops its least recently used entries, by count and by bytes") {
  runtime::Lru<int> cache(2, 100);
  cache.insert("a", 1);
  cache.insert("b", 2);
  cache.find("a");
  cache.insert("c", 3);
  CHECK(cache.find("b") == nullptr);
  CHECK(cache.find("a") != nullptr);
  cache.insert("large", 4, 1000);
  CHECK(cache.size() == 1);
  CHECK(*cache.find("large") == 4);
}

TEST_CASE("tensors and prepared calls outlive their Device handle") {
  std::optional<Prepared> call;
  {
    const Device device;
    call = device.prepare("Tile", {upload(device, counting(2), {2})}, {{"repeats", Ints{2}}});
  }
  call->run();
  CHECK(call->outputs()[0].download<std::int32_t>() == Words{0, 1, 0, 1});
}

TEST_CASE("a tuning file steers later calls on its own adapter only") {
  const Device device;
  const TemporaryFolder folder;
  const Tensor x = device.empty({DType::float32, {64, 64}});
  const auto plan = [&] { return runtime::plan_of(device.prepare("Transpose", {x})); };
  const kernels::Plan untuned = plan();
  REQUIRE(untuned.main_stage().applicable.size() > 1);
  const std::string other =
      untuned.main_stage()
          .applicable[untuned.main_stage().applicable[0] == untuned.main_stage().variant ? 1 : 0];
  const kernels::Tuning tuning{{untuned.main_stage().kind, {other, {{"WORKGROUP_SIZE", 64}}}},
                               {"gone", {"no_such"}}};

  auto notices = device.load_tuning(folder.add("other.json", runtime::to_json({{"Other GPU", tuning}})));
  REQUIRE(notices.size() == 1);
  CHECK(notices[0].find("Other GPU") != std::string::npos);
  CHECK(plan().main_stage().variant == untuned.main_stage().variant);

  const runtime::TuningFile contents{{device.info().name, tuning}};
  const auto file = folder.add("own.json", runtime::to_json(contents));
  CHECK(runtime::read_tuning_file(file) == contents);
  notices = device.load_tuning(file);
  REQUIRE(notices.size() == 1);
  CHECK(notices[0].find("no_such") != std::string::npos);
  CHECK(plan().main_stage().variant == other);
}

TEST_CASE("a damaged tuning file is an error that names it") {
  const TemporaryFolder folder;
  const auto check = [&](const std::string& text, const std::string& part) {
    check_refused([&] { runtime::read_tuning_file(folder.add("bad.json", text)); }, {"bad.json", part});
  };
  const std::string start = R"({"format": "wgops-tuning", "version": 1, "adapters": )";
  check(start, "damaged");
  check(R"({"cases": []})", "format is missing");
  check(R"({"format": "wgops-tuning", "version": 2})", "version is 2");
  check(start + R"({"G": {"k": {"variant": "v", "tunables": {"T": 1.5}}}}})", "G: k: tunable T is 1.5");
  check(start + std::string(100'000, '[') + std::string(100'000, ']') + "}", "adapters is an array");
  check_refused([&] { runtime::read_tuning_file(folder / "absent.json"); }, {"absent.json", "cannot open"});
}

TEST_CASE("threads share a device, tensors and prepared calls", "[threads]") {
  const Device device;
  const Tensor shared = upload(device, counting(6), {2, 3});
  const Prepared prepared = device.prepare("Transpose", {shared});
  const auto arena = host_buffer(device, 1024);
  const auto work = [&](int id) {
    bool right = true;
    for (int round = 0; round < 40; ++round) {
      const Words values = counting(5 + round, 1000 * id);
      right &= tile(upload(device, values, {std::ssize(values)}), {1}).download<std::int32_t>() == values;
      const Tensor view = device.view(arena.get(), {DType::int32, {std::ssize(values)}}, 256ULL * id);
      write(view, values);
      prepared.run();
      right &= view.download<std::int32_t>() == values;
      right &= transpose(shared).download<std::int32_t>() == prepared.outputs()[0].download<std::int32_t>();
      right &= Plan({"Transpose", {shared.spec()}}).outputs().size() == 1;
    }
    return right;
  };
  // Catch2's assertions are for one thread only.
  std::array<bool, 4> right{};
  {
    std::vector<std::jthread> threads;
    threads.reserve(right.size());
    for (int id = 0; id < std::ssize(right); ++id) threads.emplace_back([&, id] { right[id] = work(id); });
  }
  CHECK(std::ranges::count(right, true) == 4);
}
