#include "generation/decoder.hpp"

#include <algorithm>
#include <unordered_map>

#include "core/fail.hpp"
#include "core/needed.hpp"
#include "core/shape.hpp"
#include "generation/branches.hpp"
#include "generation/node_list.hpp"
#include "graph/plan.hpp"
#include "ops/host_operand.hpp"

namespace wgops::generation {
namespace {

constexpr std::string_view kPastPrefix = "past_key_values.";
constexpr std::int64_t kUsualCapacity = 4096;
constexpr std::int64_t kMostCapacity = 1 << 24;
/// Of a cache: (batch, heads, rows, size).
constexpr std::int64_t kRowAxis = 2;

using ConstantSpecs = std::unordered_map<std::string, TensorSpec>;

ConstantSpecs constant_specs(const Graph& graph) {
  ConstantSpecs specs;
  for (const Graph::Constant& constant : graph.constants) specs.emplace(constant.name, constant.spec);
  return specs;
}

/// The rows of the shortest table that is indexed by position.
std::int64_t most_positions(const Graph& graph) {
  ConstantSpecs constants = constant_specs(graph);
  std::int64_t most = kMostCapacity;
  NameSet positions{"position_ids"};
  for (const Graph::Node& node : graph.nodes) {
    const auto is_position = [&](std::size_t input) {
      return input < node.inputs.size() && positions.contains(node.inputs[input]);
    };
    const auto note_table = [&](std::size_t input) {
      const auto table = input < node.inputs.size() ? constants.find(node.inputs[input]) : constants.end();
      if (table != constants.end() && table->second.shape.size() == 2)
        most = std::min(most, table->second.shape[0]);
    };
    if (is_one_of(node, {"Identity"}) && !node.inputs.empty() && constants.contains(node.inputs[0])) {
      for (const std::string& name : node.outputs) constants.emplace(name, constants.at(node.inputs[0]));
    }
    if (is_one_of(node, {"GroupQueryAttention"})) note_table(7);
    if (is_one_of(node, {"RotaryEmbedding", "com.microsoft.RotaryEmbedding"}) &&
        (is_position(1) || is_position(3)))
      note_table(2);
    if (is_one_of(node, {"Gather"}) && is_position(1)) note_table(0);
    if (is_one_of(node, {"Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze"}) && is_position(0))
      positions.insert(node.outputs.begin(), node.outputs.end());
  }
  return most;
}

/// Has the product that gives the logits read only the last token, if only arithmetic by element follows it.
void project_last_token(Graph& graph) {
  const ConstantSpecs constants = constant_specs(graph);
  const auto is_row = [&](const std::string& name) {
    return constants.contains(name) && constants.at(name).shape.size() <= 1;
  };
  std::string wanted = "logits";
  for (auto node = graph.nodes.end(); node != graph.nodes.begin();) {
    if (std::ranges::count((--node)->outputs, wanted) == 0) {
      if (std::ranges::count(node->inputs, wanted) > 0) return;
      continue;
    }
    if (is_one_of(*node, {"MatMul", "MatMulNBits"}) && !node->inputs.empty()) {
      Graph::Node last{"Slice",
                       {node->inputs[0]},
                       {"generator/last"},
                       {{"starts", Ints{-1}}, {"ends", Ints{kMostCapacity}}, {"axes", Ints{-2}}}};
      node->inputs[0] = last.outputs[0];
      graph.nodes.insert(node, std::move(last));
      return;
    }
    const auto varying = std::ranges::find_if_not(node->inputs, is_row);
    if (!is_one_of(*node, {"Add", "Cast", "Div", "Identity", "Mul", "Tanh"}) ||
        std::ranges::count_if(node->inputs, is_row) + 1 != std::ssize(node->inputs))
      return;
    wanted = *varying;
  }
}

/// The outputs' specs for one token, and caches of the given specs. Nothing is loaded for it.
ops::Specs probe(const Decoder& decoder) {
  Graph outline{
      .inputs = decoder.graph.inputs, .nodes = decoder.graph.nodes, .outputs = decoder.graph.outputs};
  std::vector<std::pair<std::string, TensorSpec>> weights;
  for (const Graph::Constant& constant : decoder.graph.constants) {
    const bool large = constant.spec.elements() > ops::kMaxHostOperandElements;
    outline.constants.push_back(large ? Graph::Constant{constant.name, {constant.spec.dtype, {0}}}
                                      : constant);
    if (large) weights.emplace_back(constant.name, constant.spec);
  }
  graph::Network network(std::move(outline));
  if (const graph::Node* control = network.first_control()) {
    fail<Unsupported>(
        "{} needs a decision by the host for each token, which a Generator does not make: use Model.run",
        control->label);
  }
  const ConstantSpecs large(weights.begin(), weights.end());
  std::erase_if(network.constants, [&](const auto& constant) {
    const auto found = large.find(network.names[constant.first]);
    if (found != large.end()) network.weights.emplace_back(constant.first, found->second);
    return found != large.end();
  });
  ConstantSpecs specs(decoder.caches.begin(), decoder.caches.end());
  specs.insert(
      {{kTokens, {DType::int64, {1, 1}}}, {kLength, {DType::int64, {1}}}, {kRows, {DType::int64, {1}}}});
  Request request;
  for (const graph::Input& input : network.inputs) {
    if (input.on_host) request.attributes[input.name] = Ints{0};
    if (!input.on_host) request.inputs.push_back(specs.at(input.name));
  }
  return graph::resolve(network, request).outputs;
}

/// With 0 rows. Nothing if its heads or their size are left open.
std::optional<TensorSpec> declared_cache(const Graph::Input& input) {
  if (!input.shape || input.shape->size() != 4) return {};
  const auto* heads = std::get_if<std::int64_t>(&(*input.shape)[1]);
  const auto* size = std::get_if<std::int64_t>(&(*input.shape)[3]);
  if (heads == nullptr || size == nullptr) return {};
  return TensorSpec{input.dtype, {1, *heads, 0, *size}};
}

}  // namespace

Decoder::Decoder(Graph exported, std::int64_t asked_capacity) : graph(std::move(exported)) {
  const auto has_input = [&](std::string_view name) {
    return std::ranges::count(graph.inputs, name, &Graph::Input::name) > 0;
  };
  const NameSet given_outputs(graph.outputs.begin(), graph.outputs.end());
  if (!has_input("input_ids") || !given_outputs.contains("logits"))
    fail("a decoder must have the input 'input_ids' and the output 'logits'");
  take_branches(graph, asked_capacity > 0 ? std::min(asked_capacity, kMostCapacity) : kUsualCapacity);
  const std::int64_t positions = most_positions(graph);
  capacity = asked_capacity != 0 ? asked_capacity : std::min(positions, kUsualCapacity);
  if (capacity < 2 || capacity > positions)
    fail("capacity is {}, but must be from 2 to the model's {} positions", capacity, positions);
  in_place = std::ranges::any_of(
      graph.nodes, [](const Graph::Node& node) { return is_one_of(node, {"GroupQueryAttention"}); });
  masks_spare_rows = has_input("attention_mask") && (in_place || has_input("position_ids"));
  project_last_token(graph);

  NodeList before("generator/before/");
  NodeList after("generator/after/");
  const std::string count = before("Shape", {kTokens}, {{"start", 1}});
  const std::string keys = before("Add", {kRows, count});
  const std::string width = before.list({capacity - 1});
  const std::string last =
      after("Slice", {"logits"}, {{"starts", Ints{-1}}, {"ends", Ints{kMostCapacity}}, {"axes", Ints{-2}}});
  graph.outputs = {after("Reshape", {last}, {{"shape", Ints{-1}}})};
  const ConstantSpecs defaults = constant_specs(graph);
  const std::vector<Graph::Input> inputs = std::exchange(
      graph.inputs, {{kTokens, DType::int64}, {kLength, DType::int64}, {kRows, DType::int64, {{1}}}});
  for (const Graph::Input& input : inputs) {
    const auto define = [&](const std::string& list) {
      before.named(input.name, "Cast", {before("Reshape", {list}, {{"shape", Ints{1, -1}}})},
                   {{"to", std::string(dtype_name(input.dtype))}});
    };
    if (input.name == "input_ids") {
      define(kTokens);
    } else if (input.name == "position_ids") {
      define(before("Add", {before.range(count), kLength}));
    } else if (input.name == "attention_mask") {
      define(in_place ? before("Less", {before.range(keys), before("Add", {kLength, count})})
                      : before("GreaterOrEqual", {before("Add", {before.range(keys), kLength}), kRows}));
    } else if (input.name.starts_with(kPastPrefix)) {
      const std::string present = "present." + input.name.substr(kPastPrefix.size());
      if (!given_outputs.contains(present))
        fail("the decoder has the input '{}', but no output '{}'", input.name, present);
      const std::optional<TensorSpec> declared = declared_cache(input);
      if (!declared && !in_place)
        fail(
            "input '{}' must be declared as (batch, heads, past tokens, size), with numbers for heads and "
            "size",
            input.name);
      const std::string cache = in_place ? input.name : "generator/" + input.name;
      graph.inputs.push_back({cache, input.dtype});
      // GroupQueryAttention needs no past, and so tells the size of a head.
      caches.emplace_back(cache, declared.value_or(TensorSpec{input.dtype, {0}}));
      if (!in_place) {
        caches.back().second.shape[kRowAxis] = capacity - 1;
        before.named(input.name, "Slice",
                     {cache, before("Sub", {width, kRows}), width, before.list({kRowAxis})});
      }
      graph.outputs.push_back(
          in_place ? present
                   : after("Pad",
                           {present,
                            after("Concat", {after("Sub", {width, keys}), after.list({0})}, {{"axis", 0}})},
                           {{"axes", Ints{kRowAxis}}}));
    } else if (!defaults.contains(input.name)) {
      fail<Unsupported>(
          "the decoder has the input '{}', which is none of input_ids, attention_mask, position_ids and {}*",
          input.name, kPastPrefix);
    }
  }
  if (caches.empty()) fail("the decoder has no inputs {}*: export it with its cache", kPastPrefix);
  graph.nodes.insert(graph.nodes.begin(), before.nodes.begin(), before.nodes.end());
  graph.nodes.insert(graph.nodes.end(), after.nodes.begin(), after.nodes.end());

  const ops::Specs outputs = probe(*this);
  logits = outputs[0];
  for (std::size_t i = 0; i < caches.size() && in_place; ++i) {
    caches[i].second = outputs[i + 1];
    if (outputs[i + 1].shape.size() != 4)
      fail("'{}' is {}, which is no cache of heads", graph.outputs[i + 1], to_string(outputs[i + 1]));
    caches[i].second.shape[kRowAxis] = capacity;
  }
}

}  // namespace wgops::generation
