#include "kernels/placed_run.hpp"

#include <algorithm>
#include <memory>

#include "cases/expected.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/bounds_check.hpp"
#include "runtime/hooks.hpp"

namespace wgops::test {
namespace {

using Bytes = std::vector<std::byte>;
constexpr std::byte kGuard{0xa5};

struct Spot {
  std::size_t buffer = 0;
  std::uint64_t offset = 0;
  Ints byte_strides;
};

/// Appends a tensor to a buffer's image, with `gap` bytes after every `run` bytes.
std::uint64_t append(Bytes& image, const Bytes& data, std::uint64_t offset, std::size_t run,
                     std::size_t gap) {
  image.resize(image.size() + offset, kGuard);
  const std::uint64_t start = image.size();
  for (std::size_t at = 0; at < data.size(); at += run) {
    if (at > 0) image.resize(image.size() + gap, kGuard);
    image.insert(image.end(), &data[at], &data[at] + run);
  }
  image.resize(std::max<std::size_t>(round_up(image.size(), 4), 4), kGuard);
  return start;
}

Spot place(std::vector<Bytes>& images, const HostTensor& tensor, const Layout& layout, bool may_pitch) {
  if (images.empty() || !layout.arena) images.emplace_back();
  Spot spot{images.size() - 1};
  const Shape& shape = tensor.spec.shape;
  const auto size = static_cast<std::int64_t>(dtype_size(tensor.spec.dtype));
  std::int64_t run = std::ssize(tensor.data);
  if (may_pitch && layout.pitch > 0 && shape.size() > layout.pitched_axis) {
    spot.byte_strides.resize(shape.size());
    std::int64_t stride = size;
    for (std::size_t inner = 0; inner < shape.size(); ++inner) {
      if (inner == layout.pitched_axis) run = std::exchange(stride, stride + layout.pitch * size);
      spot.byte_strides[shape.size() - 1 - inner] = stride;
      stride *= shape[shape.size() - 1 - inner];
    }
  }
  spot.offset = append(images.back(), tensor.data, layout.offset, run, layout.pitch * size);
  return spot;
}

/// A buffer of exactly the image's size: the device's own are padded.
Tensor exact_buffer(const Device& gpu, const Bytes& image) {
  const WGPUBufferDescriptor descriptor{
      .usage = WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst,
      .size = image.size()};
  const std::unique_ptr<WGPUBufferImpl, decltype(&wgpuBufferRelease)> buffer(
      wgpuDeviceCreateBuffer(gpu.handle(), &descriptor), wgpuBufferRelease);
  Tensor whole = gpu.view(buffer.get(), {DType::uint8, {std::ssize(image)}});
  whole.write(image);
  return whole;
}

}  // namespace

std::string to_string(const Layout& layout) {
  return fmt::format("offset {}, arena {}, pitch {} at axis -{}, prepared {}", layout.offset, layout.arena,
                     layout.pitch, layout.pitched_axis, layout.prepared);
}

std::string run_placed(const Device& gpu, const cases::Case& test, const std::vector<HostTensor>& inputs,
                       const HostTensor& expected, const Layout& layout) {
  HostTensor got = expected;
  for (std::byte& byte : got.data) byte = ~byte;
  std::vector<Bytes> images;
  std::vector<Spot> spots{place(images, got, layout, false)};
  for (const HostTensor& input : inputs) spots.push_back(place(images, input, layout, true));

  std::vector<Tensor> buffers;
  buffers.reserve(images.size());
  for (const Bytes& image : images) buffers.push_back(exact_buffer(gpu, image));
  std::vector<Tensor> views;
  for (const Spot& spot : spots) {
    const TensorSpec& spec = views.empty() ? expected.spec : inputs[views.size() - 1].spec;
    views.push_back(gpu.view(buffers[spot.buffer].buffer(), spec, spot.offset, spot.byte_strides));
  }
  const CallOptions options{.outputs = {views[0]}, .kernel = test.kernel};
  views.erase(views.begin());
  if (layout.checks_bounds) {
    kernels::Target target = runtime::target_for(gpu, views, options.outputs);
    target.prepared = layout.prepared;
    target.kernel = test.kernel;
    if (std::string fault = stray_access(ops::make_plan(test.request, target)); !fault.empty()) return fault;
  }
  if (layout.prepared) {
    gpu.prepare(test.request.op, views, test.request.attributes, options).run();
  } else {
    gpu.call(test.request.op, views, test.request.attributes, options);
  }

  Bytes after(images[0].size());
  buffers[0].read(after);
  // Takes the result out and puts the poison back, which must restore the image.
  std::swap_ranges(got.data.begin(), got.data.end(),
                   after.begin() + static_cast<std::ptrdiff_t>(spots[0].offset));
  if (const auto mismatch = cases::compare(got, expected, cases::tolerance_for(test)))
    return to_string(*mismatch);
  return after == images[0] ? "" : "a byte outside the output changed";
}

std::string run_placed(const Device& gpu, const cases::Case& test, const Layout& layout) {
  const std::vector<HostTensor> inputs = cases::make_inputs(test);
  return run_placed(gpu, test, inputs, cases::expected_outputs(test, inputs)[0], layout);
}

}  // namespace wgops::test
