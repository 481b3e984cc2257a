// Operators along a sequence: attention with a cache, recurrences and transforms.
#include "core/shape.hpp"
#include "kernels/draw.hpp"
#include "kernels/view.hpp"

namespace wgops::test {
namespace {

void draw_group_query(Draw& d) {
  const std::int64_t size = d.random.pick({8, 16, 32, 48, 64, 64, 128});
  const std::int64_t batch = d.random.one_in(4) ? 2 : 1;
  const std::int64_t key_heads = d.few(2);
  const std::int64_t heads = key_heads * d.few(4);
  const std::int64_t tokens = d.coin() ? 1 : d.rest(batch * heads * size);
  const std::int64_t past = d.random.one_in(5) ? 0 : d.few(2 * d.elements / (batch * key_heads * size) + 1);
  const bool packed = d.coin();
  const std::int64_t rotary = d.bit();
  d.add({batch, tokens, (packed ? heads + 2 * key_heads : heads) * size});
  for (int i = 0; i < 2; ++i) d.add({batch, tokens, key_heads * size}, !packed);
  for (int i = 0; i < 2; ++i) d.add({batch, key_heads, past, size}, past > 0);
  d.add(DType::int32, {batch});
  const Shape table{past + tokens, d.random.one_in(3) ? size / 4 : size / 2};
  for (int i = 0; i < 2; ++i) d.add(table, rotary != 0);
  d.add(DType::int64, {batch, tokens}, rotary != 0 && d.random.one_in(4));
  d.add({batch, 1, tokens, past + tokens}, d.random.one_in(6));
  d.add({heads}, d.random.one_in(6));
  d.set({{"num_heads", heads},
         {"kv_num_heads", key_heads},
         {"total_sequence_length", past + tokens},
         {"do_rotary", rotary},
         {"rotary_interleaved", d.bit()},
         {"softcap", d.random.pick({0.0, 0.0, 2.0})},
         {"local_window_size", d.random.one_in(4) ? d.few(past + tokens) : -1},
         {"num_outputs", d.random.pick<std::int64_t>({1, 3, 3})}});
}

void draw_rotary(Draw& d) {
  const std::int64_t pairs = d.few(20);
  const std::int64_t heads = d.few(3);
  const std::int64_t tokens = d.rest(4 * heads * pairs);
  d.add(d.coin() ? Shape{2, heads, tokens, 2 * pairs} : Shape{2, tokens, heads * 2 * pairs});
  const bool onnx = d.request.op == "RotaryEmbedding";
  if (!onnx) d.add(DType::int64, {2, tokens});
  for (int i = 0; i < 2; ++i) d.add({tokens + 3, pairs});
  if (onnx) d.add(DType::int64, {2, tokens});
  d.set({{"interleaved", d.bit()}, {"num_heads", heads}});
}

void draw_tensor_scatter(Draw& d) {
  const DType dtype = random_dtype(d.random);
  Shape cache = d.shape(d.random.between(3, 4));
  d.add(dtype, cache);
  cache[cache.size() - 2] = d.few(cache[cache.size() - 2]);
  d.add(dtype, cache);
  d.add(DType::int64, {cache[0]}, !d.random.one_in(4));
  d.set({{"mode", d.random.pick({"linear", "circular"})}});
}

void draw_projected_attention(Draw& d) {
  const bool quantized = d.request.op == "QAttention";
  if (quantized) d.real = DType::float32;
  const std::int64_t heads = d.few(3);
  const std::int64_t width = heads * d.random.pick({4, 8, 16});
  const std::int64_t tokens = std::min<std::int64_t>(d.rest(6 * width), 60);
  const std::int64_t depth = d.few(8);
  d.add(quantized ? DType::uint8 : d.real, {2, tokens, depth});
  d.add(quantized ? DType::int8 : d.real, {depth, 3 * width});
  d.add({3 * width});
  for (int i = 0; i < 2 && quantized; ++i) d.add({});
  d.add(DType::int32, d.coin() ? Shape{2} : Shape{2, tokens}, d.coin());
  d.set({{"num_heads", heads}, {"unidirectional", d.bit()}});
}

void draw_cells(Draw& d) {
  const bool lstm = d.request.op == "LSTM";
  const std::int64_t gates = lstm ? 4 : d.request.op == "GRU" ? 3 : 1;
  const std::int64_t hidden = random_extent(d.random, std::llround(std::sqrt(d.elements / gates)) + 1);
  const std::string direction = d.random.pick({"forward", "reverse", "bidirectional"});
  const std::int64_t ways = direction == "bidirectional" ? 2 : 1;
  const std::int64_t steps = d.few(12);
  const std::int64_t batch = d.few(5);
  const std::int64_t depth = d.few(9);
  const std::int64_t layout = d.bit();
  d.add(layout != 0 ? Shape{batch, steps, depth} : Shape{steps, batch, depth});
  d.add({ways, gates * hidden, depth});
  d.add({ways, gates * hidden, hidden});
  d.add({ways, 2 * gates * hidden}, d.coin());
  d.add(DType::int32, {batch}, d.coin());
  for (int i = 0; i < (lstm ? 2 : 1); ++i)
    d.add(layout != 0 ? Shape{batch, ways, hidden} : Shape{ways, batch, hidden}, d.coin());
  if (lstm) d.add({ways, 3 * hidden}, d.coin());
  if (gates == 3) d.set({{"linear_before_reset", d.bit()}});
  d.set({{"hidden_size", hidden},
         {"direction", direction},
         {"layout", layout},
         {"num_outputs", d.few(lstm ? 3 : 2)}});
}

void draw_linear_attention(Draw& d) {
  const std::string rule = d.random.pick({"linear", "gated", "delta", "gated_delta"});
  const std::int64_t key_heads = d.few(2);
  const std::int64_t heads = key_heads * d.few(2);
  const std::int64_t size = d.few(20);
  const std::int64_t value_size = d.few(20);
  const std::int64_t steps = std::min<std::int64_t>(d.rest(2 * heads * std::max(size, value_size)), 20);
  d.add({2, steps, heads * size});
  d.add({2, steps, key_heads * size});
  d.add({2, steps, key_heads * value_size});
  d.add({2, key_heads, size, value_size}, d.coin());
  d.add({2, steps, key_heads * (d.coin() ? size : 1)}, rule.starts_with("gated"));
  d.add({2, steps, key_heads}, rule.ends_with("delta"));
  d.set({{"q_num_heads", heads},
         {"kv_num_heads", key_heads},
         {"update_rule", rule},
         {"num_outputs", d.few(2)}});
}

void draw_causal_conv(Draw& d) {
  const Shape x = d.shape(3);
  const std::int64_t taps = 1 + d.few(3);
  d.add(x);
  d.add({x[1], 1, taps});
  d.add({x[1]}, d.coin());
  d.add({x[0], x[1], taps - 1}, d.coin());
  d.set({{"activation", d.random.pick({"none", "silu"})}, {"num_outputs", d.few(2)}});
}

void draw_dft(Draw& d) {
  const std::int64_t length = d.few(d.elements / 8 + 1);
  const std::int64_t parts = d.few(2);
  const std::int64_t inverse = d.bit();
  d.add({d.rest(8 * length), length, parts});
  d.set({{"axis", 1}, {"inverse", inverse}, {"onesided", parts == 1 && inverse == 0 ? d.bit() : 0}});
}

void draw_stft(Draw& d) {
  const std::int64_t frame = d.few(100);
  d.add({d.few(2), frame + d.few(d.elements / 16), 1});
  d.add({frame}, d.coin());
  d.set({{"frame_step", frame / 3 + d.few(5)}, {"frame_length", frame}, {"onesided", d.bit()}});
}

void draw_cosine_window(Draw& d) { d.set({{"size", 1 + d.rest(1)}, {"periodic", d.bit()}}); }

}  // namespace

Draws sequence_draws() {
  return {{"GroupQueryAttention", draw_group_query},
          {"RotaryEmbedding", draw_rotary},
          {"com.microsoft.RotaryEmbedding", draw_rotary},
          {"TensorScatter", draw_tensor_scatter},
          {"com.microsoft.Attention", draw_projected_attention},
          {"QAttention", draw_projected_attention},
          {"RNN", draw_cells},
          {"GRU", draw_cells},
          {"LSTM", draw_cells},
          {"LinearAttention", draw_linear_attention},
          {"CausalConvWithState", draw_causal_conv},
          {"DFT", draw_dft},
          {"STFT", draw_stft},
          {"HannWindow", draw_cosine_window},
          {"HammingWindow", draw_cosine_window},
          {"BlackmanWindow", draw_cosine_window}};
}

}  // namespace wgops::test
