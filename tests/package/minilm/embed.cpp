// Usage: embed MODEL BATCH LENGTH. Reads each input's int64 from NAME.bin, and writes the output's bytes.
#include <wgops/wgops.hpp>

#include <fstream>
#include <iostream>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const wgops::Device gpu;
  const wgops::Model model = wgops::Model::load(gpu, argv[1]);
  const wgops::Shape shape{std::stol(argv[2]), std::stol(argv[3])};
  wgops::NamedTensors inputs;
  for (const wgops::Graph::Input& input : model.inputs()) {
    std::vector<std::int64_t> values(shape[0] * shape[1]);
    std::ifstream(input.name + ".bin").read(reinterpret_cast<char*>(values.data()), 8 * std::ssize(values));
    inputs.emplace(input.name, gpu.upload(std::span(values), shape));
  }
  const std::vector<float> result = model.run(inputs)[0].download<float>();
  std::cout.write(reinterpret_cast<const char*>(result.data()), 4 * std::ssize(result));
}
