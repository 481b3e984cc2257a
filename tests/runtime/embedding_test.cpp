// wgops inside another engine: its device, its buffers and its encoder.
#include <algorithm>

#include "runtime/support.hpp"

using namespace wgops;
using namespace wgops::testing;
using runtime::Owned;

namespace {

Tensor all_bytes(const Device& device, WGPUBuffer buffer) {
  return device.view(buffer, {DType::uint8, {static_cast<std::int64_t>(wgpuBufferGetSize(buffer))}});
}

void submit(const Device& device, WGPUCommandEncoder encoder) {
  const Owned<WGPUCommandBuffer> commands(wgpuCommandEncoderFinish(encoder, nullptr));
  const Owned<WGPUQueue> queue(wgpuDeviceGetQueue(device.handle()));
  WGPUCommandBuffer handle = commands.get();
  wgpuQueueSubmit(queue.get(), 1, &handle);
}

}  // namespace

TEST_CASE("a wrapped device records into the host's pass and encoder, after its own batch") {
  const Device host;
  const Device device = Device::wrap(host.handle());
  CHECK(device.info().limits == host.info().limits);
  const Tensor doubled = tile(upload(device, counting(3), {1, 3}), {2, 1});
  const Prepared first = device.prepare("Transpose", {doubled});
  const Prepared second = device.prepare("Tile", first.outputs(), {{"repeats", Ints{1, 2}}});

  const Owned<WGPUCommandEncoder> encoder(wgpuDeviceCreateCommandEncoder(host.handle(), nullptr));
  const Owned<WGPUComputePassEncoder> pass(wgpuCommandEncoderBeginComputePass(encoder.get(), nullptr));
  first.record(pass.get());
  wgpuComputePassEncoderEnd(pass.get());
  second.record(encoder.get());
  submit(host, encoder.get());
  CHECK(second.outputs()[0].download<std::int32_t>() == Words{0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2});
}

TEST_CASE("a buffer that the host's commands may use is never handed out again") {
  const Device device;
  const Owned<WGPUCommandEncoder> encoder(wgpuDeviceCreateCommandEncoder(device.handle(), nullptr));
  const Tensor result = device.empty({DType::int32, {4}});
  device.prepare("Tile", {upload(device, counting(4), {4})}, {{"repeats", Ints{1}}}, {.outputs = {result}})
      .record(encoder.get());
  device.empty(result.spec()).buffer();
  CHECK(runtime::statistics(device).pooled_buffers == 0);

  const Tensor later = upload(device, counting(4, 50), {4});
  submit(device, encoder.get());
  CHECK(result.download<std::int32_t>() == counting(4));
}

TEST_CASE("a Device submits its batch when it goes") {
  const Device host;
  const auto buffer = host_buffer(host, 16);
  const TensorSpec spec{DType::int32, {4}};
  {
    const Device device = Device::wrap(host.handle());
    device.call("Tile", {upload(device, counting(2), {2})}, {{"repeats", Ints{2}}},
                {.outputs = {device.view(buffer.get(), spec)}});
  }
  CHECK(host.view(buffer.get(), spec).download<std::int32_t>() == Words{0, 1, 0, 1});
}

TEST_CASE("writing a view changes no byte outside it") {
  const Device device;
  const auto buffer = host_buffer(device, 16);
  for (std::int64_t length = 0; length <= 9; ++length) {
    CAPTURE(length);
    Bytes expected(16, 0xEE);
    write(all_bytes(device, buffer.get()), expected);
    const Tensor view = device.view(buffer.get(), {DType::uint8, {length}}, 4);
    const Bytes values = counting<std::uint8_t>(length, 1);
    write(view, values);
    std::ranges::copy(values, expected.begin() + 4);
    CHECK(view.download<std::uint8_t>() == values);
    CHECK(all_bytes(device, buffer.get()).download<std::uint8_t>() == expected);
  }
}

TEST_CASE("a write through a new view comes after a call through an old one") {
  const Device device;
  const auto buffer = host_buffer(device, 16);
  const auto view = [&] { return device.view(buffer.get(), {DType::int32, {4}}); };
  write(view(), counting(4));
  const Tensor before = tile(view(), {1});
  write(view(), counting(4, 10));
  CHECK(before.download<std::int32_t>() == counting(4));
}

TEST_CASE("rows with a pitch are an input, and can be read") {
  const Device device;
  const Tensor texture = upload(device, counting<std::uint8_t>(12), {12});
  const Tensor rows = device.view(texture.buffer(), {DType::uint8, {2, 3}}, 0, {8, 1});
  CHECK(rows.download<std::uint8_t>() == Bytes{0, 1, 2, 8, 9, 10});
  CHECK(transpose(rows).download<std::uint8_t>() == Bytes{0, 8, 1, 9, 2, 10});
  check_refused([&] { write(rows, Bytes(6)); }, {"write", "strides"});
  check_refused(
      [&] { device.call("Transpose", {device.empty({DType::uint8, {3, 2}})}, {}, {.outputs = {rows}}); },
      {"Transpose", "dense"});
}

TEST_CASE("operands may lie in one arena, but an output may not overlap an input") {
  const Device device;
  const auto arena = host_buffer(device, 2048);
  const Tensor x = device.view(arena.get(), {DType::int32, {2, 3}});
  write(x, counting(6));
  const auto transpose_to = [&](std::uint64_t offset) {
    const Tensor y = device.view(arena.get(), {DType::int32, {3, 2}}, offset);
    return device.call("Transpose", {x}, {}, {.outputs = {y}})[0].download<std::int32_t>();
  };
  CHECK(transpose_to(1024) == Words{0, 3, 1, 4, 2, 5});
  CHECK(transpose_to(24) == Words{0, 3, 1, 4, 2, 5});
  check_refused([&] { transpose_to(20); }, {"Transpose", "overlaps"});
  CHECK(x.download<std::int32_t>() == counting(6));
}

TEST_CASE("a view is checked against its buffer") {
  const Device device;
  const auto buffer = host_buffer(device, 64);
  const TensorSpec spec{DType::int16, {3, 5}};
  const auto check = [&](std::uint64_t offset, const Ints& strides, const std::string& part) {
    check_refused([&] { device.view(buffer.get(), spec, offset, strides); }, {"view", part});
  };
  CHECK(device.view(buffer.get(), spec, 32).offset() == 32);
  check(2, {}, "offset is 2");
  check(36, {}, "needs 68 bytes");
  check(~std::uint64_t{3}, {}, "the buffer has 64");
  check(0, {28, 2}, "needs 68 bytes");
  check(0, {std::int64_t{1} << 62, std::int64_t{1} << 62}, "the buffer has 64");
  check(0, {11, 2}, "holds 11");
  check(0, {-10, 2}, "holds -10");
  check(0, {2}, "must have 2 values");
  check_refused([&] { device.view(nullptr, spec); }, {"null"});
  check_refused([&] { device.view(host_buffer(device, 64, WGPUBufferUsage_Uniform).get(), spec); },
                {"Storage"});
}

TEST_CASE("a buffer with storage usage alone can be an output and be read, but not written") {
  const Device device;
  const Tensor y = device.view(host_buffer(device, 8, WGPUBufferUsage_Storage).get(), {DType::int32, {2}});
  device.call("Tile", {upload(device, Words{7}, {1})}, {{"repeats", Ints{2}}}, {.outputs = {y}});
  CHECK(y.download<std::int32_t>() == Words{7, 7});
  check_refused([&] { write(y, Words{1, 2}); }, {"CopyDst"});
}

TEST_CASE("the host may supply scratch, apart from the operands") {
  const Device device;
  const TensorSpec spec{DType::float32, {4, 4, 4}};
  const Attributes attributes{{"sizes", Ints{7, 7, 7}}, {"mode", "cubic"}};
  const KernelChoice kernel{"resample_passes"};
  const auto bytes = static_cast<std::int64_t>(
      Plan({"Resize", {spec}, attributes}, device.info().limits, kernel).scratch_bytes());
  REQUIRE(bytes > 0);
  const auto buffer = host_buffer(device, 256 + bytes + 256);
  const Tensor x = upload(device, counting<float>(64), spec.shape);
  const auto run = [&](const Tensor& input, std::int64_t size, std::uint64_t offset) {
    const Tensor scratch = device.view(buffer.get(), {DType::uint8, {size}}, offset);
    return device.call("Resize", {input}, attributes, {.scratch = scratch, .kernel = kernel})[0]
        .download<float>();
  };

  CHECK(run(x, bytes, 256) ==
        device.call("Resize", {x}, attributes, {.kernel = kernel})[0].download<float>());
  const Bytes after = all_bytes(device, buffer.get()).download<std::uint8_t>();
  CHECK(std::count(after.begin(), after.begin() + 256, 0) == 256);
  CHECK(std::count(after.begin() + 256, after.end() - 256, 0) < bytes);
  CHECK(std::count(after.end() - 256, after.end(), 0) == 256);

  check_refused([&] { run(x, bytes - 4, 256); }, {"Resize", "scratch", std::to_string(bytes)});
  check_refused([&] { run(x, bytes, 4); }, {"scratch is at offset 4"});
  check_refused([&] { run(device.view(buffer.get(), spec), bytes, 256); }, {"shares its buffer"});
}
