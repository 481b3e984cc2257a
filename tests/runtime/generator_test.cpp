#include <wgops/generator.hpp>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <utility>

#include "runtime/support.hpp"
#include "runtime/tiny_decoder.hpp"

using namespace wgops;
using namespace wgops::testing;

namespace {

const Ints kPrompt{3, 14, 15, 9, 26, 5, 35, 8, 9, 7, 9};

/// The last token's logits from one run of the plain model over all the tokens, with nothing cached.
std::vector<float> uncached_logits(const Device& gpu, const Model& model, const Ints& tokens) {
  const Shape row{1, std::ssize(tokens)};
  NamedTensors inputs{{"input_ids", upload(gpu, tokens, row)},
                      {"attention_mask", upload(gpu, Ints(tokens.size(), 1), row)},
                      {"position_ids", upload(gpu, counting<std::int64_t>(tokens.size()), row)}};
  for (const Graph::Input& input : model.inputs()) {
    if (input.name.starts_with("past"))
      inputs.emplace(input.name, gpu.empty({DType::float32, {1, kTinyHeads, 0, kTinyHeadSize}}));
  }
  const std::vector<float> all = model.run(inputs)[0].download<float>();
  return {all.end() - kTinyVocabulary, all.end()};
}

float difference(const std::vector<float>& a, const std::vector<float>& b) {
  REQUIRE(a.size() == b.size());
  float most = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    REQUIRE(std::isfinite(a[i]));
    most = std::max(most, std::abs(a[i] - b[i]));
  }
  return most;
}

/// Has the first attention read "cosines", which `make` computes from its table.
Graph with_cosines(const std::function<std::vector<Graph::Node>(const std::string&)>& make) {
  Graph decoder = tiny_decoder(Cache::group_query);
  Graph::Node& attention = *std::ranges::find(decoder.nodes, "GroupQueryAttention", &Graph::Node::op);
  const std::vector<Graph::Node> nodes = make(std::exchange(attention.inputs[7], "cosines"));
  decoder.nodes.insert(decoder.nodes.begin(), nodes.begin(), nodes.end());
  return decoder;
}

std::vector<Graph::Node> scaled(const std::string& table, double scale, const std::string& result) {
  return {{"Constant", {}, {"scale"}, {{"value_float", scale}}}, {"Mul", {table, "scale"}, {result}}};
}

Graph with_scaled_cosines(double scale) {
  return with_cosines([&](const std::string& table) { return scaled(table, scale, "cosines"); });
}

/// They are halved if that input is longer than 16.
Graph with_branching_cosines(const std::string& input) {
  return with_cosines([&](const std::string& table) {
    const auto branch = [&](double scale) {
      return std::make_shared<const Graph>(Graph{.nodes = scaled(table, scale, "y"), .outputs = {"y"}});
    };
    return std::vector<Graph::Node>{
        {"Shape", {input}, {"length"}, {{"start", 1}}},
        {"Constant", {}, {"limit"}, {{"value_int", 16}}},
        {"Greater", {"length", "limit"}, {"is_long"}},
        {.op = "If",
         .inputs = {"is_long"},
         .outputs = {"cosines"},
         .graph_attributes = {{"then_branch", branch(0.5)}, {"else_branch", branch(1)}}}};
  });
}

}  // namespace

TEST_CASE("a generator gives the same with its cache as the model without") {
  const Device gpu;
  const Cache cache = GENERATE(Cache::group_query, Cache::concat);
  const Model plain(gpu, tiny_decoder(cache));
  Generator generator(gpu, tiny_decoder(cache), {.capacity = 24, .chunk = 4});
  const auto check_next = [&] {
    const std::vector<float> want = uncached_logits(gpu, plain, generator.tokens());
    CHECK(difference(generator.logits(), want) < 1e-4);
    return want;
  };
  generator.append(kPrompt);
  for (int step = 0; step < 4; ++step) {
    const std::vector<float> want = check_next();
    CHECK(generator.next() == std::ranges::max_element(want) - want.begin());
  }
  // A second turn, a rewritten one, a full cache and a new conversation.
  generator.append(Ints{1, 2, 3});
  check_next();
  generator.truncate(6);
  check_next();
  generator.generate(Ints{4}, {.max_tokens = 17});
  check_next();
  check_refused([&] { generator.next(); }, {"holds 24 of its capacity of 24"});
  generator.truncate(20);
  check_next();
  generator.truncate(0);
  generator.append(Ints{7});
  check_next();
}

TEST_CASE("a generator takes the branch that its capacity decides, and refuses any other") {
  const Device gpu;
  const auto [capacity, scale] = GENERATE(std::pair(16, 1.0), std::pair(17, 0.5));
  const Model plain(gpu, with_scaled_cosines(scale));
  Generator generator(gpu, with_branching_cosines("attention_mask"), {.capacity = capacity, .chunk = 4});
  generator.generate(kPrompt, {.max_tokens = 3});
  CHECK(difference(generator.logits(), uncached_logits(gpu, plain, generator.tokens())) < 1e-4);
  check_refused<Unsupported>([&] { Generator(gpu, with_branching_cosines("input_ids")); },
                             {"If 'cosines'", "use Model.run"});
}

TEST_CASE("after the first token, generating compiles, plans and allocates nothing") {
  const Device gpu;
  const auto [cache, sampling] = GENERATE(table<Cache, Sampling>(
      {{Cache::group_query, {.temperature = 0.8, .top_k = 20, .top_p = 0.9}}, {Cache::concat, {}}}));
  Generator generator(gpu, tiny_decoder(cache));
  generator.generate(kPrompt, {.max_tokens = 1, .sampling = sampling});
  const runtime::Statistics before = runtime::statistics(gpu);
  CHECK(generator.generate({}, {.max_tokens = 1050, .sampling = sampling}).size() == 1050);
  const runtime::Statistics after = runtime::statistics(gpu);
  CHECK(after.compiled_pipelines == before.compiled_pipelines);
  CHECK(after.cached_programs == before.cached_programs);
  CHECK(after.cached_bindings == before.cached_bindings);
  CHECK(after.peak_bytes == before.peak_bytes);
  CHECK(difference(generator.logits(),
                   uncached_logits(gpu, Model(gpu, tiny_decoder(cache)), generator.tokens())) < 1e-3);
}

TEST_CASE("sampling draws the kept tokens as often as their probabilities say") {
  const Device gpu;
  Generator generator(gpu, tiny_decoder(Cache::group_query), {.capacity = 16});
  generator.append(Ints{5});
  const std::vector<float> logits = generator.logits();
  Ints order = counting<std::int64_t>(logits.size());
  std::ranges::sort(order, std::greater{}, [&](std::int64_t token) { return logits[token]; });
  const auto draw = [&](const Sampling& sampling) {
    const std::int64_t token = generator.next(sampling);
    generator.truncate(1);
    return token;
  };

  constexpr double kTemperature = 0.7;
  constexpr int kDraws = 600;
  std::vector<double> weights;
  for (const std::int64_t token : std::span(order).first(5))
    weights.push_back(std::exp(logits[token] / kTemperature));
  // Halfway between the shares of the first two and the first three of those five, so three are kept.
  const double top_p =
      (weights[0] + weights[1] + weights[2] / 2) / std::reduce(weights.begin(), weights.end());
  Ints drawn;
  for (std::uint64_t seed = 0; seed < kDraws; ++seed) drawn.push_back(draw({kTemperature, 5, top_p, seed}));
  CHECK(std::set(drawn.begin(), drawn.end()) == std::set(order.begin(), order.begin() + 3));
  for (std::size_t rank = 0; rank < 3; ++rank) {
    const double share = static_cast<double>(std::ranges::count(drawn, order[rank])) / kDraws;
    CHECK(std::abs(share - weights[rank] / (weights[0] + weights[1] + weights[2])) < 0.07);
  }
  for (std::uint64_t seed = 0; seed < 10; ++seed) CHECK(draw({kTemperature, 5, top_p, seed}) == drawn[seed]);
  CHECK(draw({.temperature = 5, .top_k = 1}) == order[0]);
}

TEST_CASE("generating stops at an end token, a count or the caller's word") {
  Generator generator(Device(), tiny_decoder(Cache::group_query), {.capacity = 64});
  const Ints three = generator.generate(kPrompt, {.max_tokens = 3});
  REQUIRE(three.size() == 3);
  generator.truncate(0);
  CHECK(generator.generate(kPrompt, {.end_tokens = {three[0]}}).empty());
  CHECK(generator.tokens().back() == three[0]);
  int heard = 0;
  CHECK(generator.generate({}, {}, [&](std::int64_t) { return ++heard < 2; }) == Ints{three[1], three[2]});
}

TEST_CASE("a generator refuses bad input by name, and keeps its tokens") {
  const Device gpu;
  const Graph decoder = tiny_decoder(Cache::group_query);
  Generator generator(gpu, decoder, {.capacity = 8});
  check_refused([&] { generator.next(); }, {"give a prompt"});
  generator.append(Ints{1});
  check_refused([&] { generator.append(kPrompt); }, {"11 more tokens", "capacity of 8"});
  check_refused([&] { generator.append(Ints{2, kTinyVocabulary}); }, {"token 50", "vocabulary"});
  check_refused([&] { generator.next({.temperature = -1}); }, {"temperature is -1"});
  check_refused([&] { generator.next({.temperature = 1, .top_p = 0}); }, {"top_p is 0"});
  check_refused([&] { generator.truncate(2); }, {"length is 2"});
  CHECK(generator.tokens() == Ints{1});
  check_refused([&] { Generator(gpu, decoder, {.capacity = 5000}); }, {"capacity is 5000", "1100 positions"});
  check_refused([&] { Generator(gpu, Graph{}); }, {"'input_ids'"});
}
