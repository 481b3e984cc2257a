// com.microsoft's MultiHeadAttention.
#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/views.hpp"
#include "ops/attention/attend.hpp"

namespace wgops::ops {
namespace {

enum MultiHeadInput : std::uint8_t { kQuery, kKey, kValue, kBias, kPadding, kScoreBias, kPast };

/// Where the queries, the keys or the values are: an input, and a part of it if it packs several.
struct HeadSource {
  std::size_t input = 0;
  std::int64_t part = 0;
};

HeadSource source_of(const Request& request, std::size_t wanted) {
  std::size_t input = wanted;
  while (input > 0 && !is_given(request, input)) --input;
  return {input, static_cast<std::int64_t>(wanted - input)};
}

Shape source_shape(const Request& request, std::size_t wanted) {
  const std::size_t input = source_of(request, wanted).input;
  const Shape& shape = request.inputs[input].shape;
  const std::string_view name = get_operator(request.op).inputs[input].name;
  if (source_of(request, kValue).input != input || input == kValue) {
    if (input == kQuery && shape.size() != 3)
      fail("query is {}, but must have three axes where key is given", shape);
    return head_shape(request, input, "num_heads");
  }
  const auto parts = static_cast<std::int64_t>(3 - input);
  if (shape.size() != 5 || shape[3] != parts || shape[4] == 0)
    fail("{} is {}, but with no input after it must be (batch, tokens, heads, {}, size)", name, shape, parts);
  return {shape[0], shape[2], shape[1], shape[4]};
}

AttentionShape multi_head_shape(const Request& request) {
  const std::optional<std::int64_t> heads = get_int(request.attributes, "num_heads");
  if (!heads) fail("num_heads is missing");
  if (*heads < 1) fail("num_heads is {}, but must be 1 or more", *heads);
  if (is_given(request, kValue) && !is_given(request, kKey)) fail("value is given, but key is not");
  const Shape q = source_shape(request, kQuery);
  const Shape k = source_shape(request, kKey);
  const Shape v = source_shape(request, kValue);
  if (q[1] != *heads || k != Shape{q[0], q[1], k[2], q[3]} || v != Shape{q[0], q[1], k[2], v[3]})
    fail("as heads, the queries are {}, the keys {} and the values {}, which do not fit together in {} heads",
         q, k, v, *heads);
  AttentionShape shape{q[0], q[1], q[1], q[2], k[2], 0, q[3], v[3]};
  shape.add_past(request, kPast);
  return shape;
}

Specs infer_multi_head(const Request& request) {
  check_float(request, kQuery);
  Request floats = request;
  if (is_given(request, kPadding)) floats.inputs[kPadding].dtype = request.inputs[kQuery].dtype;
  check_same_dtype(floats);
  const AttentionShape shape = multi_head_shape(request);
  check_shape(request, kBias, {shape.heads * (2 * shape.size + shape.value_size)});
  check_broadcasts(request, kScoreBias, shape.scores());
  if (is_given(request, kPadding)) {
    const TensorSpec& padding = request.inputs[kPadding];
    if (!is_integer(padding.dtype)) fail("key_padding_mask is {}, but must be integers", to_string(padding));
    const std::size_t rank = padding.shape.size();
    check_shape(request, kPadding,
                rank == 1   ? Shape{shape.batch}
                : rank == 2 ? Shape{shape.batch, shape.keys}
                            : Shape{shape.batch, shape.queries, shape.keys});
  }
  for (const std::string_view name : {"scale", "mask_filter_value"}) get_float(request.attributes, name);
  get_flag(request.attributes, "unidirectional");
  return shape.outputs(request.inputs[kQuery].dtype, true);
}

/// The queries, the keys or the values, split into heads and with their bias.
Value source_heads(const Call& call, const AttentionShape& shape, std::size_t wanted) {
  fusion::Lowering& lowering = call.lowering;
  const auto [input, part] = source_of(call.request, wanted);
  const Shape own = source_shape(call.request, wanted);
  Value value = call.inputs[input];
  if (value.spec.elements() == 0) return fusion::filled({value.spec.dtype, own}, 0);
  // Keys and values that come split into heads have had their bias.
  if (value.spec.shape.size() == 4) return value;
  if (value.spec.shape.size() == 5)
    value = reshape(slice(lowering, value, 3, {part, 1}), {own[0], own[2], own[1] * own[3]});
  if (const Value* bias = call.input(kBias)) {
    const std::int64_t first = static_cast<std::int64_t>(wanted) * shape.heads * shape.size;
    value = compute(lowering, "add", DType::float32,
                    {value, slice(lowering, *bias, 0, {first, own[1] * own[3]})});
  }
  return split_heads(lowering, value, shape.heads);
}

Value padding_scores(const Call& call, const AttentionShape& shape) {
  fusion::Lowering& lowering = call.lowering;
  const Value& padding = call.inputs[kPadding];
  const std::size_t rank = padding.spec.shape.size();
  const Value bound = rank == 1
                          ? as_dtype(lowering, fusion::coordinates({shape.keys}, {1}, 0), padding.spec.dtype)
                          : fusion::filled({padding.spec.dtype}, 0);
  const Shape spread{shape.batch, 1, rank == 3 ? shape.queries : 1, rank == 1 ? 1 : shape.keys};
  const Value kept = compute(lowering, "greater", DType::boolean, {reshape(padding, spread), bound});
  const double filter = get_float(call.request.attributes, "mask_filter_value").value_or(-10000);
  return compute(lowering, "select", DType::float32, {kept, float_constant(0), float_constant(filter)});
}

Values lower_multi_head(const Call& given) {
  // Several slices may read one input, which a producer's epilogue cannot serve.
  Call call = given;
  fusion::Lowering& lowering = call.lowering;
  for (Value& input : call.inputs) input = for_many_readers(lowering, input);
  const AttentionShape shape = multi_head_shape(call.request);
  Attention attention{.shape = shape,
                      .q = source_heads(call, shape, kQuery),
                      .k = after_past(lowering, call.input(kPast), source_heads(call, shape, kKey)),
                      .v = after_past(lowering, call.input(kPast + 1), source_heads(call, shape, kValue)),
                      .scale = get_float(call.request.attributes, "scale").value_or(0),
                      .causal = get_flag(call.request.attributes, "unidirectional")};
  if (kernels::volume(shape.scores()) > 0) {
    if (const Value* bias = call.input(kScoreBias)) attention.add(lowering, *bias);
    if (call.input(kPadding) != nullptr) attention.add(lowering, padding_scores(call, shape));
  }
  const DType dtype = call.result().dtype;
  Values outputs{join_heads(lowering, rounded_to(lowering, attend(lowering, attention)[0], dtype))};
  if (call.request.outputs.size() > 1)
    outputs.insert(outputs.end(),
                   {rounded_to(lowering, attention.k, dtype), rounded_to(lowering, attention.v, dtype)});
  return outputs;
}

}  // namespace

Operators multi_head_operators() {
  return {
      {.id = "com.microsoft.MultiHeadAttention",
       .summary = "As Attention, with ONNX Runtime's operands.",
       .dtypes = kFloatDTypes,
       .inputs =
           {{"query", "",
             "(batch, queries, heads * size), or with the keys and values (batch, tokens, heads, 3, size)"},
            optional_operand("key",
                             "(batch, keys, heads * size), (batch, heads, keys, size), or with the values "
                             "(batch, keys, heads, 2, size)"),
            optional_operand("value", "as key, but of any size"),
            optional_operand("bias", "those of query, key and value, end to end"),
            optional_operand("key_padding_mask",
                             "integers: lengths (batch), or 0 for padding in (batch, all keys) or (batch, "
                             "queries, all keys)"),
            optional_operand("attention_bias",
                             "added to the scores; broadcasts to (batch, heads, queries, all keys)"),
            optional_operand("past_key", "(batch, heads, past keys, size), which come before key"),
            optional_operand("past_value", "likewise")},
       .outputs = {{"output", "", "(batch, queries, heads * the values' size)"},
                   optional_operand("present_key", "past_key and key, split into heads"),
                   optional_operand("present_value", "likewise")},
       .attributes = {{"num_heads", "integer"},
                      {"scale", "float (default 1 / sqrt(size))"},
                      {"unidirectional",
                       "1 lets query i see the keys up to i, counted from the end of the past (default 0)"},
                      {"mask_filter_value", "float, added to the scores of padding (default -10000)"}},
       .variants = attention_variants(),
       .infer = infer_multi_head,
       .lower = lower_multi_head,
       .has_kernel = true,
       .folds = false},
  };
}

}  // namespace wgops::ops
