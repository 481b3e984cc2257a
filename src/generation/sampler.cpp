#include "generation/sampler.hpp"

#include <array>
#include <cmath>
#include <random>

#include "core/fail.hpp"
#include "generation/node_list.hpp"

namespace wgops::generation {
namespace {

/// Of the likeliest `candidates`, or with 0 of all tokens in their own order.
Graph sampling_graph(DType dtype, std::int64_t candidates) {
  NodeList add("");
  std::string token;
  if (candidates == 1) {
    token = add("ArgMax", {"logits"});
  } else {
    if (candidates > 0) add.nodes.push_back({"TopK", {"logits"}, {"best", "ids"}, {{"K", candidates}}});
    add.nodes.push_back({"Split", {"numbers"}, {"temperature", "top_p", "draw"}});
    const std::string scores = add("Cast", {candidates > 0 ? "best" : "logits"}, {{"to", "float32"}});
    const std::string shares = add("Softmax", {add("Div", {scores, "temperature"})});
    const std::string before = add("CumSum", {shares}, {{"axis", 0}, {"exclusive", 1}});
    const std::string zero = add("Constant", {}, {{"value_float", 0.0}});
    const std::string kept = add("Where", {add("Less", {before, "top_p"}), shares, zero});
    const std::string mark = add("Mul", {add("ReduceSum", {kept}), "draw"});
    // The last that can be drawn, and starts no later than the mark.
    const std::string reached =
        add("And", {add("LessOrEqual", {before, mark}), add("Greater", {kept, zero})});
    token = add("ArgMax", {add("Cast", {reached}, {{"to", "int32"}})}, {{"select_last_index", 1}});
    if (candidates > 0) token = add("Gather", {"ids", token});
  }
  return {.inputs = {{"logits", dtype}, {"numbers", DType::float32}}, .nodes = add.nodes, .outputs = {token}};
}

}  // namespace

Sampler::Sampler(Tensor logits)
    : logits_(std::move(logits)),
      numbers_(logits_.device().empty({DType::float32, {3}})),
      own_seed_(std::random_device()()) {}

const Tensor& Sampler::pick(const Sampling& sampling, std::int64_t position) {
  const auto& [temperature, top_k, top_p, seed] = sampling;
  if (!(temperature >= 0 && std::isfinite(temperature)))
    fail("temperature is {}, but must be 0 or more", temperature);
  if (top_k < 0) fail("top_k is {}, but must be 0 or more", top_k);
  if (!(top_p > 0 && top_p <= 1)) fail("top_p is {}, but must be above 0 and at most 1", top_p);
  const std::int64_t vocabulary = logits_.shape()[0];
  std::int64_t candidates = top_k > 0 ? std::min(top_k, vocabulary) : top_p < 1 ? vocabulary : 0;
  // Colder, the scores could overflow.
  if (temperature < 1e-6) candidates = 1;
  if (candidates != candidates_) {
    call_ = Model(logits_.device(), sampling_graph(logits_.dtype(), candidates))
                .prepare({{"logits", logits_}, {"numbers", numbers_}});
    candidates_ = candidates;
  }
  if (candidates != 1) {
    const std::uint64_t key = seed.value_or(own_seed_);
    std::array<std::uint32_t, 1> draw{};
    std::seed_seq{key, key >> 32, static_cast<std::uint64_t>(position)}.generate(draw.begin(), draw.end());
    const std::array numbers{static_cast<float>(temperature),
                             top_p < 1 ? std::max(static_cast<float>(top_p), 1e-30F) : 2,
                             static_cast<float>(draw[0] >> 8) * 0x1p-24F};
    numbers_.write(std::as_bytes(std::span(numbers)));
  }
  call_->run();
  return call_->outputs()[0];
}

}  // namespace wgops::generation
