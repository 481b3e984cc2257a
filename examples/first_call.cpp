// Uploads a matrix, transposes it and reads it back.
#include <wgops/wgops.hpp>

#include <iostream>
#include <vector>

int main() try {
  const wgops::Device gpu;
  const std::vector<float> values{1, 2, 3, 4, 5, 6};
  const wgops::Tensor x = gpu.upload(std::span(values), {2, 3});
  const std::vector<float> y = wgops::transpose(x, {1, 0}).download<float>();

  const bool right = y == std::vector<float>{1, 4, 2, 5, 3, 6};
  std::cout << (right ? "transposed on " : "wrong result on ") << gpu.info().name << '\n';
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
