#include "runtime/rounding.hpp"

#include <array>
#include <cstdint>

#include "graph/plan.hpp"
#include "runtime/hooks.hpp"

namespace wgops::runtime {

bool packs_to_nearest(const Device& device) {
  // Two ties, a subnormal, an overflow and the infinities, as in common/dtypes.wgsl.
  constexpr std::array<std::uint32_t, 6> kTrials{0x3f801000, 0x3f803000, 0x33c00000,
                                                 0x477ff000, 0x7f800000, 0xff800000};
  constexpr std::array<std::uint16_t, 6> kNearest{0x3c00, 0x3c02, 0x0002, 0x7c00, 0x7c00, 0xfc00};
  const Shape shape{std::ssize(kTrials)};
  const std::vector inputs{device.upload(std::as_bytes(std::span(kTrials)), {DType::float32, shape})};
  const std::vector outputs{device.empty({DType::float16, shape})};
  kernels::Target target = target_for(device, inputs, outputs);
  target.features.packs_to_nearest = true;
  target.prepared = true;
  const Request cast{"Cast", {inputs[0].spec()}, {{"to", "float16"}}};
  prepare_plan(device, ops::make_plan(cast, target), inputs, outputs).run();
  std::array<std::uint16_t, kTrials.size()> packed{};
  outputs[0].read(std::as_writable_bytes(std::span(packed)));
  return packed == kNearest;
}

}  // namespace wgops::runtime
