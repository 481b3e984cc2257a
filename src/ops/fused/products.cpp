// ONNX Runtime's products and convolutions that transpose their operands first, or apply an activation after.
#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/terms.hpp"
#include "ops/window/geometry.hpp"

namespace wgops::ops {
namespace {

/// The operator that the attribute `activation` names, with `numbers` as its own attributes in order.
Term activated(Term x, const Floats& numbers) {
  const std::string_view name =
      x.owner->word("activation", {"", "Relu", "LeakyRelu", "Clip", "Sigmoid", "Tanh", "HardSigmoid",
                                   "HardSwish", "Elu", "Selu", "Softplus", "Softsign", "ThresholdedRelu"});
  if (name.empty()) return x;
  const std::vector<AttributeInfo>& own = get_operator(name).attributes;
  Attributes attributes;
  for (std::size_t i = 0; i < std::min(own.size(), numbers.size()); ++i)
    attributes.emplace(own[i].name, numbers[i]);
  return node(name, {x}, attributes);
}

Terms fused_conv(Decomposition& terms) {
  const Term sums =
      node("Conv", {terms.input(0), terms.input(1), terms.input(2)},
           terms.forwarded({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}));
  check_shape(terms.request, 3, sums.shape());
  return {activated(plus_optional(sums, terms.input(3)),
                    get_floats(terms.request.attributes, "activation_params").value_or(Floats{}))};
}

Terms fused_gemm(Decomposition& terms) {
  Floats numbers;
  for (const std::string_view name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (const std::optional<double> number = get_float(terms.request.attributes, name))
      numbers.push_back(*number);
  }
  return {activated(node("Gemm", {terms.input(0), terms.input(1), terms.input(2)},
                         terms.forwarded({"alpha", "beta", "transA", "transB"})),
                    numbers)};
}

Terms fused_matmul(Decomposition& terms) {
  check_same_dtype(terms.request);
  const auto operand = [&](std::size_t input, std::string_view batch_flag, std::string_view flag) {
    Term x = terms.float_input(input);
    if (x.rank() < 2) return x;
    if (terms.flag(batch_flag)) x = x.move_axis(0, -2);
    return terms.flag(flag) ? x.move_axis(-1, -2) : x;
  };
  const Term sums =
      node("MatMul", {operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")});
  const double alpha = terms.real("alpha", 1);
  return {alpha == 1 ? sums : (sums.floats() * alpha).to(sums.dtype())};
}

Terms gemm_fast_gelu(Decomposition& terms) {
  return {node("FastGelu", {node("MatMul", {terms.input(0), terms.input(1)}), terms.input(2)})};
}

/// A mask in a form that MultiHeadAttention takes.
Term padding_mask(Term mask, std::int64_t batch, std::int64_t tokens, std::int64_t keys) {
  if (mask.rank() == 4) return mask.at(1, 0).slice(1, keys - tokens, tokens).slice(2, 0, keys);
  if (mask.shape() == Shape{batch, 1}) return mask.expand({batch, keys});
  if (batch == 0 || mask.shape() != Shape{2 * batch}) return mask;
  // The ends, and then the starts.
  const Term places = mask.owner->iota(keys).to(mask.dtype());
  return both(places < mask.slice(0, 0, batch).along(0, 2), places >= mask.slice(0, batch, batch).along(0, 2))
      .to(DType::int32);
}

/// `joined` is (batch, tokens, the queries, keys and values).
Terms attend_joined(Term joined, Term mask, Term past, Term added_scores) {
  Decomposition& terms = *joined.owner;
  for (const std::string_view name : {"do_rotary", "past_present_share_buffer"}) {
    if (terms.flag(name)) fail<Unsupported>("{} is 1, which is not read: GroupQueryAttention has it", name);
  }
  const std::int64_t width = joined.extent(2);
  const Ints widths = terms.list("qkv_hidden_sizes", 3, 1, width / 3);
  if (widths[0] + widths[1] + widths[2] != width)
    fail("the weights have {} columns, but the parts are {}", width, widths);
  if (past.given() && (past.rank() != 5 || past.extent(0) != 2))
    fail("past is {}, but must be (2, batch, heads, past keys, size)", to_string(past.spec()));
  const Terms parts = terms.add("Split", {joined.stored()}, {{"axis", 2}, {"split", widths}});
  const std::int64_t keys = joined.extent(1) + (past.given() ? past.extent(3) : 0);
  Attributes attributes = terms.forwarded({"num_heads", "scale", "mask_filter_value", "unidirectional"});
  attributes["num_outputs"] = 3;
  const Terms results = terms.add("MultiHeadAttention",
                                  {parts[0], parts[1], parts[2], terms.absent(),
                                   padding_mask(mask, joined.extent(0), joined.extent(1), keys), added_scores,
                                   past.given() ? past.at(0, 0) : past, past.given() ? past.at(0, 1) : past},
                                  attributes);
  if (widths[1] != widths[2]) return {results[0]};
  const Shape stacked{1, joined.extent(0)};
  return {results[0], concat({results[1].split(0, stacked), results[2].split(0, stacked)}, 0)};
}

Terms microsoft_attention(Decomposition& terms) {
  terms.check_rank(0, {3});
  terms.check_rank(1, {2});
  check_shape(terms.request, 2, {terms.input(1).extent(1)});
  const Term joined = plus_optional(node("MatMul", {terms.float_input(0), terms.input(1)}), terms.input(2));
  return attend_joined(joined, terms.input(3), terms.input(4), terms.input(5));
}

Terms quantized_attention(Decomposition& terms) {
  terms.check_rank(0, {3});
  terms.check_rank(1, {2});
  const Term bias = terms.float_input(2);
  check_shape(terms.request, 2, {terms.input(1).extent(1)});
  for (const std::size_t input : {3, 4}) check_broadcasts(terms.request, input, bias.shape());
  const Term sums = node("MatMulInteger", {terms.input(0), terms.input(1), terms.input(6), terms.input(7)});
  const Term joined =
      sums.floats() * (terms.float_input(3).floats() * terms.float_input(4).floats()) + bias.floats();
  return attend_joined(joined.to(bias.dtype()), terms.input(5), terms.input(8), terms.absent());
}

}  // namespace

Operators fused_product_operators() {
  const AttributeInfo activation{"activation",
                                 "an operator's name, such as Relu, LeakyRelu, Clip or HardSigmoid"};
  const Operand a{"A", "a", "as in MatMul"};
  const Operand b{"B", "b", "likewise"};
  const Operand y{"Y", "y", "the result"};
  const std::vector<AttributeInfo> turning{
      {"alpha", "float, a factor (default 1)"},
      {"transA", "1 exchanges the last two axes of A"},
      {"transB", "likewise for B"},
      {"transBatchA", "1 first moves the first axis of A to before its last"},
      {"transBatchB", "likewise for B"}};
  const Operand mask = optional_operand("mask_index",
                                        "integers: lengths (batch), ends and starts (2 * batch), or 0 for "
                                        "padding in (batch, all keys) or (batch, tokens, all keys)");
  const Operand past = optional_operand("past", "(2, batch, heads, past keys, size)");
  const std::vector<Operand> attended{{"output", "", "(batch, tokens, the values' width)"},
                                      optional_operand("present", "past with the new keys and values")};
  const std::vector<AttributeInfo> attending{
      {"num_heads", "integer"},
      {"qkv_hidden_sizes", "the widths of the three parts (default: equal)"},
      {"scale", "as in MultiHeadAttention"},
      {"mask_filter_value", "likewise"},
      {"unidirectional", "likewise"},
      {"do_rotary", "only 0"},
      {"rotary_embedding_dim", "ignored"},
      {"past_present_share_buffer", "only 0"}};
  Operators all{
      {.id = "com.microsoft.FusedConv",
       .summary = "activation(Conv + Z).",
       .inputs = {{"X", "", "as in Conv"},
                  {"W", "", "likewise"},
                  optional_operand("B", "likewise"),
                  optional_operand("Z", "the shape of Y")},
       .outputs = {y},
       .attributes = window_attributes(
           {{"group", "as in Conv"}, activation, {"activation_params", "floats: its attributes"}}),
       .decompose = fused_conv},
      {.id = "com.microsoft.FusedGemm",
       .summary = "activation(Gemm).",
       .inputs = {{"A", "a", "as in Gemm"}, b, optional_operand("C", "likewise")},
       .outputs = {y},
       .attributes = {{"alpha", "as in Gemm"},
                      {"beta", "likewise"},
                      {"transA", "likewise"},
                      {"transB", "likewise"},
                      activation,
                      {"activation_alpha", "its attribute"},
                      {"activation_beta", "likewise"},
                      {"activation_gamma", "likewise"}},
       .decompose = fused_gemm},
      {.id = "com.microsoft.FusedMatMul",
       .summary = "alpha times the MatMul of transposed operands.",
       .inputs = {a, b},
       .outputs = {y},
       .attributes = turning,
       .decompose = fused_matmul},
      {.id = "com.microsoft.TransposeMatMul",
       .summary = "The old name of FusedMatMul.",
       .inputs = {a, b},
       .outputs = {y},
       .attributes = turning,
       .decompose = fused_matmul},
      {.id = "com.microsoft.GemmFastGelu",
       .summary = "FastGelu of X W + bias.",
       .inputs = {{"X", "", "as in MatMul"}, {"W", "", "likewise"}, optional_operand("bias", "(N)")},
       .outputs = {y},
       .decompose = gemm_fast_gelu},
      {.id = "com.microsoft.Attention",
       .summary = "MultiHeadAttention of the three parts of input * weights + bias.",
       .inputs = {{"input", "", "(batch, tokens, width)"},
                  {"weights", "", "(width, the three parts)"},
                  optional_operand("bias", "(the three parts)"),
                  mask,
                  past,
                  optional_operand("attention_bias", "as in MultiHeadAttention"),
                  optional_operand("past_sequence_length", "ignored")},
       .outputs = attended,
       .attributes = attending,
       .decompose = microsoft_attention},
      {.id = "com.microsoft.QAttention",
       .summary = "com.microsoft.Attention, with an 8-bit input and weights.",
       .dtypes = "int8 or uint8, with float32 or float16 for the rest",
       .inputs = {{"input", "", "(batch, tokens, width)"},
                  {"weight", "", "(width, the three parts)"},
                  {"bias", "", "(the three parts)"},
                  {"input_scale", "", "one number"},
                  {"weight_scale", "", "one number, or one for each column"},
                  mask,
                  optional_operand("input_zero_point", "as its scale"),
                  optional_operand("weight_zero_point", "likewise"),
                  past},
       .outputs = attended,
       .attributes = attending,
       .decompose = quantized_attention}};
  for (Operator& op : all) {
    if (op.dtypes.empty()) op.dtypes = kFloatDTypes;
    op.variants = {"matmul_tiled", "matmul_split"};
    op.has_kernel = true;
  }
  return all;
}

}  // namespace wgops::ops
