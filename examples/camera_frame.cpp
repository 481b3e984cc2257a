// Makes interleaved 1080p frames into the planar 224 x 224 input of a vision model.
#include <wgops/wgops.hpp>

#include <array>
#include <cstdint>
#include <iostream>
#include <vector>

namespace {

constexpr std::int64_t kHeight = 1080;
constexpr std::int64_t kWidth = 1920;
constexpr std::int64_t kSide = 224;

using Colour = std::array<std::uint8_t, 3>;

/// Stands in for a camera: `colour` in the upper half, and black below.
std::vector<std::uint8_t> capture(const Colour& colour) {
  std::vector<std::uint8_t> pixels(kHeight * kWidth * 3);
  for (std::size_t i = 0; i < pixels.size() / 2; ++i) pixels[i] = colour[i % 3];
  return pixels;
}

bool shows(const std::vector<std::uint8_t>& planes, const Colour& colour) {
  constexpr std::size_t kPlane = kSide * kSide;
  for (std::size_t channel = 0; channel < 3; ++channel) {
    if (planes[channel * kPlane] != colour[channel] || planes[(channel + 1) * kPlane - 1] != 0) return false;
  }
  return true;
}

}  // namespace

int main() try {
  const wgops::Device gpu;
  const wgops::Tensor frame = gpu.empty({wgops::DType::uint8, {1, kHeight, kWidth, 3}});

  for (const Colour& colour : {Colour{250, 120, 10}, Colour{30, 60, 90}}) {
    const std::vector<std::uint8_t> pixels = capture(colour);
    frame.write(std::as_bytes(std::span(pixels)));
    const wgops::Tensor small = wgops::resize(
        frame, {.sizes = {1, kSide, kSide, 3}, .mode = wgops::Interpolation::linear, .antialias = true});
    const wgops::Tensor planar = wgops::transpose(small, {0, 3, 1, 2});

    if (!shows(planar.download<std::uint8_t>(), colour)) {
      std::cerr << "wrong result\n";
      return 1;
    }
  }
  std::cout << "two frames resized and made planar on " << gpu.info().name << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
