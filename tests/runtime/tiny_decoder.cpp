#include "runtime/tiny_decoder.hpp"

#include <cmath>
#include <random>
#include <span>

namespace wgops::testing {
namespace {

constexpr std::int64_t kWidth = kTinyHeads * kTinyHeadSize;
constexpr std::int64_t kPositions = 1100;

class DecoderBuilder {
 public:
  explicit DecoderBuilder(Cache cache) : cache_(cache) {}

  Graph build() {
    graph_.inputs = {
        {"input_ids", DType::int64}, {"attention_mask", DType::int64}, {"position_ids", DType::int64}};
    graph_.outputs = {"logits"};
    std::string x = node("Add", {node("Gather", {weights({kTinyVocabulary, kWidth}), "input_ids"}),
                                 node("Gather", {weights({kPositions, kWidth}), "position_ids"})});
    for (const std::string layer : {"0", "1"}) {
      for (const std::string& name : {layer + ".key", layer + ".value"}) {
        graph_.inputs.push_back(
            {"past_key_values." + name, DType::float32, {{"batch", kTinyHeads, "past", kTinyHeadSize}}});
        graph_.outputs.push_back("present." + name);
      }
      const std::string normal = norm(x);
      x = node("Add", {x, project(cache_ == Cache::concat ? spelled_out(normal, layer)
                                                          : group_query(normal, layer))});
      const std::string inner = norm(x);
      const std::string gate = project(inner, 2 * kWidth);
      const std::string gated =
          node("Mul", {node("Mul", {gate, node("Sigmoid", {gate})}), project(inner, 2 * kWidth)});
      x = node("Add", {x, project(gated, kWidth, 2 * kWidth)});
    }
    project(norm(x), kTinyVocabulary);
    graph_.nodes.back().outputs = {"logits"};
    return graph_;
  }

 private:
  using Names = std::vector<std::string>;

  std::string node(const std::string& op, const Names& inputs, const Attributes& attributes = {}) {
    graph_.nodes.push_back({op, inputs, {"t" + std::to_string(graph_.nodes.size())}, attributes});
    return graph_.nodes.back().outputs[0];
  }

  template <class T>
  std::string constant(const std::vector<T>& values, const Shape& shape) {
    const auto bytes = std::as_bytes(std::span(values));
    graph_.constants.push_back({"c" + std::to_string(graph_.constants.size()),
                                {dtype_of<T>(), shape},
                                {bytes.begin(), bytes.end()}});
    return graph_.constants.back().name;
  }

  std::string weights(const Shape& shape, float scale = 1) {
    std::vector<float> values(TensorSpec{DType::float32, shape}.elements());
    for (float& value : values) value = scale * (static_cast<float>(engine_() % 2001) / 1000 - 1);
    return constant(values, shape);
  }

  std::string norm(const std::string& x) {
    return node("SimplifiedLayerNormalization", {x, weights({kWidth})});
  }

  std::string project(const std::string& x, std::int64_t columns = kWidth, std::int64_t depth = kWidth) {
    std::vector<std::uint8_t> levels(columns * depth / 2);
    for (std::uint8_t& pair : levels) pair = static_cast<std::uint8_t>(engine_());
    return node("MatMulNBits",
                {x, constant(levels, {columns, depth / 32, 16}), weights({columns, depth / 32}, 0.15F)},
                {{"K", depth}, {"N", columns}, {"bits", 4}, {"block_size", 32}});
  }

  std::string extent(const std::string& tensor) {
    return node("Gather", {node("Shape", {tensor}), constant(Ints{1}, {})});
  }

  std::string group_query(const std::string& x, const std::string& layer) {
    const Attributes to_int32{{"to", "int32"}};
    const std::string count = node("ReduceSum", {"attention_mask"}, {{"axes", Ints{1}}});
    std::string y = node("GroupQueryAttention",
                         {project(x, 3 * kWidth), "", "", "past_key_values." + layer + ".key",
                          "past_key_values." + layer + ".value",
                          node("Cast", {node("Sub", {count, constant(Ints{1}, {})})}, to_int32),
                          node("Cast", {extent("attention_mask")}, to_int32),
                          weights({kPositions, kTinyHeadSize / 2}), weights({kPositions, kTinyHeadSize / 2})},
                         {{"num_heads", kTinyHeads}, {"kv_num_heads", kTinyHeads}, {"do_rotary", 1}});
    graph_.nodes.back().outputs = {y, "present." + layer + ".key", "present." + layer + ".value"};
    return y;
  }

  std::string spelled_out(const std::string& x, const std::string& layer) {
    const auto turn = [&](const std::string& tensor, const Ints& order) {
      return node("Transpose", {tensor}, {{"perm", order}});
    };
    const auto heads = [&] {
      return turn(node("Reshape", {project(x)}, {{"shape", Ints{0, 0, kTinyHeads, kTinyHeadSize}}}),
                  {0, 2, 1, 3});
    };
    const auto cached = [&](const std::string& name) {
      node("Concat", {"past_key_values." + name, heads()}, {{"axis", 2}});
      return graph_.nodes.back().outputs[0] = "present." + name;
    };
    const std::string one = constant(Ints{1}, {});
    const std::string total = extent("attention_mask");
    const std::string keys = node("Range", {constant(Ints{0}, {}), total, one});
    const std::string queries = node("Range", {node("Sub", {total, extent("input_ids")}), total, one});
    const std::string seen =
        node("And", {node("LessOrEqual", {keys, node("Unsqueeze", {queries}, {{"axes", Ints{1}}})}),
                     node("Cast", {"attention_mask"}, {{"to", "bool"}})});
    const std::string scores = node("MatMul", {heads(), turn(cached(layer + ".key"), {0, 1, 3, 2})});
    const std::string shares =
        node("Softmax", {node("Where", {seen, scores, constant(std::vector{-1e30F}, {})})});
    return node("Reshape", {turn(node("MatMul", {shares, cached(layer + ".value")}), {0, 2, 1, 3})},
                {{"shape", Ints{0, 0, -1}}});
  }

  Cache cache_;
  Graph graph_;
  std::mt19937 engine_{1};  // NOLINT(bugprone-random-generator-seed): the same model each time
};

}  // namespace

Graph tiny_decoder(Cache cache) { return DecoderBuilder(cache).build(); }

}  // namespace wgops::testing
