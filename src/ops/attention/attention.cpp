// ONNX's Attention.
#include <algorithm>
#include <cmath>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/joins.hpp"
#include "fusion/views.hpp"
#include "ops/attention/attend.hpp"

namespace wgops::ops {
namespace {

constexpr std::size_t kMask = 3;
constexpr std::size_t kPastKey = 4;
constexpr std::size_t kLengths = 6;

/// Nothing if that side is open.
std::optional<std::int64_t> window_size(const Request& request, std::string_view name) {
  const std::int64_t size = get_int(request.attributes, name).value_or(-1);
  if (size < -1) fail("{} is {}, but must be -1 or more", name, size);
  return size < 0 ? std::nullopt : std::optional(size);
}

void check_mask(const Request& request, const AttentionShape& shape) {
  if (!is_given(request, kMask)) return;
  const TensorSpec& mask = request.inputs[kMask];
  if (mask.dtype != DType::boolean) check_float(request, kMask);
  Shape scores = shape.scores();
  if (!mask.shape.empty() && mask.shape.back() != 1) scores[3] = std::min(shape.keys, mask.shape.back());
  check_broadcasts(request, kMask, scores);
}

AttentionShape attention_shape(const Request& request) {
  const Shape q = head_shape(request, 0, "q_num_heads");
  const Shape k = head_shape(request, 1, "kv_num_heads");
  const Shape v = head_shape(request, 2, "kv_num_heads");
  if (k[0] != q[0] || k[3] != q[3] || q[1] % k[1] != 0)
    fail(
        "as heads, Q is {} and K is {}, but K must have Q's batch and size, and a count of heads that "
        "divides Q's",
        q, k);
  if (!std::equal(k.begin(), k.end() - 1, v.begin()))
    fail("as heads, K is {} and V is {}, but they may differ only in the size", k, v);
  AttentionShape shape{q[0], q[1], k[1], q[2], k[2], 0, q[3], v[3]};
  shape.add_past(request, kPastKey);
  return shape;
}

ScoreStep wanted_step(const Request& request) {
  const std::int64_t mode = get_int(request.attributes, "qk_matmul_output_mode").value_or(0);
  if (mode < 0 || mode > 3) fail("qk_matmul_output_mode is {}, but must be from 0 to 3", mode);
  return static_cast<ScoreStep>(mode);
}

Specs infer_attention(const Request& request) {
  const AttentionShape shape = attention_shape(request);
  for (const std::size_t input : {0, 1, 2, 4, 5}) {
    if (input >= kPastKey && !is_given(request, input)) continue;
    check_float(request, input);
    const std::size_t like = input == 2 || input == 5 ? 2 : 0;
    if (request.inputs[input].dtype == request.inputs[like].dtype) continue;
    const std::vector<Operand>& operands = get_operator(request.op).inputs;
    fail("{} is {}, but {} is {}", operands[like].name, dtype_name(request.inputs[like].dtype),
         operands[input].name, dtype_name(request.inputs[input].dtype));
  }
  check_mask(request, shape);
  check_shape(request, kLengths, {shape.batch});
  if (is_given(request, kLengths) &&
      (!is_integer(request.inputs[kLengths].dtype) || is_given(request, kPastKey)))
    fail("nonpad_kv_seqlen is {}, but must be integers, and cannot come with past_key",
         to_string(request.inputs[kLengths]));
  for (const std::string_view name : {"scale", "softcap"}) get_float(request.attributes, name);
  for (const std::string_view name : {"left_window_size", "right_window_size"}) window_size(request, name);
  get_flag(request.attributes, "is_causal");
  wanted_step(request);

  Specs outputs = shape.outputs(request.inputs[0].dtype, request.inputs[0].shape.size() == 3);
  outputs[2].dtype = request.inputs[2].dtype;
  outputs.push_back({request.inputs[0].dtype, shape.scores()});
  return outputs;
}

/// A mask that is shorter than the keys hides the rest.
void apply_mask(fusion::Lowering& lowering, Value mask, Attention& attention) {
  const bool selects = mask.spec.dtype == DType::boolean;
  if (Shape padded = mask.spec.shape; !padded.empty() && padded.back() != 1) {
    padded.back() = attention.shape.keys;
    const Value hidden = fusion::filled({mask.spec.dtype}, selects ? 0 : encode(mask.spec.dtype, -HUGE_VAL));
    mask = surround(lowering, mask, Ints(padded.size(), 0), padded, hidden);
  }
  if (selects) return attention.allow_only(lowering, mask);
  attention.add(lowering, mask);
}

/// The lengths, the windows, and causality where the lengths move it: a batch's last query is at its last
/// key.
void apply_positions(const Call& call, Attention& attention) {
  fusion::Lowering& lowering = call.lowering;
  const AttentionShape& shape = attention.shape;
  const Value* lengths = call.input(kLengths);
  const std::optional<std::int64_t> left = window_size(call.request, "left_window_size");
  std::optional<std::int64_t> right = window_size(call.request, "right_window_size");
  const auto allow = [&](std::string_view comparison, const Value& a, const Value& b) {
    attention.allow_only(lowering, compute(lowering, comparison, DType::boolean, {a, b}));
  };
  Value ahead = fusion::coordinates({shape.queries, shape.keys}, {-1, 1},
                                    lengths != nullptr ? shape.queries : -shape.past);
  const DType dtype = ahead.spec.dtype;
  if (lengths != nullptr) {
    const Value length = reshape(lowering.keep(as_dtype(lowering, *lengths, dtype)), {shape.batch, 1, 1, 1});
    allow("less", as_dtype(lowering, fusion::coordinates({shape.keys}, {1}, 0), dtype), length);
    ahead = compute(lowering, "sub", dtype, {ahead, length});
    if (std::exchange(attention.causal, false)) right = 0;
  }
  const auto distance = [&](std::int64_t size) {
    return fusion::filled({dtype}, encode(dtype, static_cast<double>(size)));
  };
  if (left) allow("greater_equal", ahead, distance(-*left));
  if (right) allow("less_equal", ahead, distance(*right));
}

Values lower_attention(const Call& call) {
  fusion::Lowering& lowering = call.lowering;
  const Request& request = call.request;
  const AttentionShape shape = attention_shape(request);
  const auto present = [&](std::size_t input, std::size_t past) {
    const Value all =
        after_past(lowering, call.input(past), split_heads(lowering, call.inputs[input], shape.key_heads));
    return request.outputs.size() > input ? for_many_readers(lowering, all) : all;
  };
  Attention attention{.shape = shape,
                      .q = split_heads(lowering, call.inputs[0], shape.heads),
                      .k = present(1, kPastKey),
                      .v = present(2, kPastKey + 1),
                      .scale = get_float(request.attributes, "scale").value_or(0),
                      .softcap = get_float(request.attributes, "softcap").value_or(0),
                      .causal = get_flag(request.attributes, "is_causal")};
  if (request.outputs.size() > 3) attention.wanted = wanted_step(request);
  if (kernels::volume(shape.scores()) > 0) {
    if (const Value* mask = call.input(kMask)) apply_mask(lowering, *mask, attention);
    apply_positions(call, attention);
  }
  const Values results = attend(lowering, attention);
  const Value y = rounded_to(lowering, results[0], call.result().dtype);
  Values outputs{call.result().shape.size() == 3 ? join_heads(lowering, y) : y, attention.k, attention.v};
  if (attention.wanted) outputs.push_back(rounded_to(lowering, results[1], call.result().dtype));
  return outputs;
}

}  // namespace

Operators attention_operators() {
  return {
      {.id = "ai.onnx.Attention",
       .summary =
           "Softmax(scale * Q K' + mask) V for each head, in float32. A query that sees no key gives zeros.",
       .dtypes = kFloatDTypes,
       .inputs = {{"Q", "", "(batch, heads, queries, size), or (batch, queries, heads * size)"},
                  {"K", "", "likewise, with a count of heads that divides Q's"},
                  {"V", "", "as K, but of any size"},
                  optional_operand("attn_mask",
                                   "broadcasts to (batch, heads, queries, all keys): floats are added, and "
                                   "false hides a key. A shorter one hides the last keys"),
                  optional_operand("past_key", "(batch, heads, past keys, size), which come before K"),
                  optional_operand("past_value", "likewise"),
                  optional_operand("nonpad_kv_seqlen", "(batch): how many of the keys are no padding")},
       .outputs = {{"Y", "", "as Q, with the size of V"},
                   optional_operand("present_key", "past_key and K, split into heads"),
                   optional_operand("present_value", "likewise"),
                   optional_operand("qk_matmul_output", "the scores, as (batch, heads, queries, all keys)")},
       .attributes = {{"is_causal",
                       "1 lets query i see the keys up to i, counted from the end of the past (default 0)"},
                      {"q_num_heads", "integer, for inputs with three axes"},
                      {"kv_num_heads", "likewise"},
                      {"scale", "float (default 1 / sqrt(size))"},
                      {"softcap",
                       "above 0, makes each score softcap * tanh(score / softcap) before the mask"},
                      {"left_window_size", "how many keys before its own a query sees (default -1: all)"},
                      {"right_window_size", "likewise, after its own"},
                      {"qk_matmul_output_mode",
                       "0 (default) gives the scaled scores, 1 capped, 2 masked and 3 after the Softmax"},
                      {"softmax_precision", "ignored: it is always float32"}},
       .variants = attention_variants(),
       .infer = infer_attention,
       .lower = lower_attention,
       .has_kernel = true,
       .folds = false},
  };
}

}  // namespace wgops::ops
