// Prints how many tokens a second a decoder generates, with sampling and reading back.
// Usage: bench_generator MODEL.onnx
#include <wgops/generator.hpp>

#include <chrono>
#include <cstdio>
#include <exception>
#include <span>
#include <vector>

namespace {

constexpr int kPromptTokens = 12;
constexpr int kTokens = 1000;

double tokens_per_second(wgops::Generator& generator, const wgops::Sampling& sampling) {
  generator.truncate(0);
  generator.append(std::vector<std::int64_t>(kPromptTokens, 1));
  generator.next(sampling);  // reads the prompt, and compiles
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kTokens; ++i) generator.next(sampling);
  return kTokens / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::span arguments(argv, argc);
  if (arguments.size() != 2) {
    std::fputs("usage: bench_generator MODEL.onnx\n", stderr);
    return 2;
  }
  const wgops::Device device;
  wgops::Generator generator = wgops::Generator::load(device, arguments[1]);
  tokens_per_second(generator, {});  // raises the GPU's clocks
  const double greedy = tokens_per_second(generator, {});
  const double top_k = tokens_per_second(generator, {.temperature = 0.7, .top_k = 40, .top_p = 0.9});
  const double top_p = tokens_per_second(generator, {.temperature = 0.7, .top_p = 0.9});
  std::printf("%s: %.0f tokens a second greedily, %.0f with top-k and top-p, %.0f with top-p alone\n",
              device.info().name.c_str(), greedy, top_k, top_p);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
