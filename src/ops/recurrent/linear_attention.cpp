// The two layers of a state-space decoder.
#include <cmath>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/recurrent/recurrent.hpp"
#include "ops/own_kernel.hpp"
#include "ops/terms.hpp"

namespace wgops::ops {
namespace {

Terms linear_attention(Decomposition& terms) {
  const Request& request = terms.request;
  for (const std::size_t input : {0, 1, 2}) terms.check_rank(input, {3});
  const Term query = terms.float_input(0);
  const std::int64_t batch = query.extent(0);
  const std::int64_t steps = query.extent(1);
  const std::int64_t query_heads = terms.at_least("q_num_heads", 1);
  const std::int64_t heads = terms.at_least("kv_num_heads", 1);
  const std::int64_t key_size = query.extent(2) / query_heads;
  const std::int64_t value_size = terms.input(2).extent(2) / heads;
  if (query_heads % heads != 0 || key_size == 0 || value_size == 0)
    fail("q_num_heads is {} and kv_num_heads {}, which do not suit query {} and value {}", query_heads, heads,
         query.shape(), terms.input(2).shape());
  if (key_size > kernels::kMostLinearKeySize)
    fail<Unsupported>("a key has {} elements, past the limit of {}", key_size, kernels::kMostLinearKeySize);
  const auto by_head = [&](std::size_t input, std::int64_t count, std::int64_t size) {
    check_shape(request, input, {batch, steps, count * size});
    return terms.float_input(input).floats().split(2, {count, size});
  };
  const Term keys = by_head(1, heads, key_size);
  const std::string_view rule = terms.word("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const bool delta = rule.ends_with("delta");
  Term decays = keys.number(1);
  if (rule.starts_with("gated"))
    decays = node("Exp",
                  {by_head(4, heads, terms.required(4).shape() == Shape{batch, steps, heads} ? 1 : key_size)})
                 .stored();
  const Term rates =
      delta ? by_head(5, terms.required(5).shape() == Shape{batch, steps, 1} ? 1 : heads, 1) : keys.number(1);
  const Shape matrices{batch, heads, key_size, value_size};
  check_shape(request, 3, matrices);
  const Term past =
      terms.input(3).given() ? terms.float_input(3) : terms.filled({query.dtype(), matrices}, 0);
  const Term all = node("wgops.LinearRecurrence",
                        {by_head(0, query_heads, key_size), keys, by_head(2, heads, value_size),
                         decays.expand(keys.shape()), rates.expand({batch, steps, heads, 1}), past.floats()},
                        {{"delta", std::int64_t{delta}}})
                       .stored();
  const double scale = terms.real("scale", 0) != 0 ? terms.real("scale", 0) : 1 / std::sqrt(key_size);
  const Term answers = all.slice(0, past.elements(), all.elements() - past.elements()) * scale;
  return {answers.to(query.dtype()).reshape({batch, steps, query_heads * value_size}),
          all.slice(0, 0, past.elements()).to(past.dtype()).reshape(matrices)};
}

Values lower_linear_recurrence(const Call& call) {
  const Shape& keys = call.inputs[1].spec.shape;
  const Value& initial = call.inputs[5];
  if (keys[1] == 0) return {{call.result(), initial.expression}};
  const auto whole = [&](std::size_t input, std::string_view name) {
    return bound_whole(call.lowering, call.inputs[input], name);
  };
  call.lowering.run_producers(initial.expression);
  const kernels::LinearRecurrence problem{whole(0, "query"),
                                          whole(1, "key"),
                                          whole(2, "value"),
                                          whole(3, "decay"),
                                          whole(4, "beta"),
                                          initial.expression,
                                          keys[0],
                                          keys[1],
                                          keys[2],
                                          call.inputs[0].spec.shape[2] / keys[2],
                                          keys[3],
                                          initial.spec.shape[3],
                                          get_flag(call.request.attributes, "delta")};
  return {run_kernel(call.lowering, call.inputs, call.result(),
                     [problem](kernels::Planner& planner, const kernels::View& output) {
                       plan_linear_recurrence(planner, problem, output);
                     })};
}

Terms causal_conv(Decomposition& terms) {
  terms.check_rank(0, {3});
  terms.check_rank(1, {3});
  const Term x = terms.float_input(0);
  check_same_dtype(terms.request);
  const std::int64_t taps = std::max<std::int64_t>(terms.input(1).extent(2), 1);
  check_shape(terms.request, 1, {x.extent(1), 1, taps});
  const std::int64_t dilation = terms.at_least("dilation", 1, 1);
  const std::int64_t reach = (taps - 1) * dilation;
  check_shape(terms.request, 3, {x.extent(0), x.extent(1), reach});
  const Term padded = terms.input(3).given() ? concat({terms.input(3), x}, 2) : x.pad(2, reach, 0);
  const Term y = node("Conv", {padded, terms.input(1), terms.input(2)},
                      {{"group", x.extent(1)}, {"dilations", Ints{dilation}}});
  return {terms.word("activation", {"none", "silu", "swish"}) == "none" ? y : node("Swish", {y}),
          padded.slice(2, x.extent(2), reach)};
}

}  // namespace

Operators linear_attention_operators() {
  return {
      {.id = "ai.onnx.LinearAttention",
       .summary = "Each head keeps a matrix, which decays, learns each key's value, and answers the queries.",
       .dtypes = kFloatDTypes,
       .inputs = {{"query", "", "(batch, steps, q_num_heads * key size)"},
                  {"key", "", "(batch, steps, kv_num_heads * key size)"},
                  {"value", "", "(batch, steps, kv_num_heads * value size)"},
                  optional_operand("past_state", "(batch, kv_num_heads, key size, value size)"),
                  optional_operand("decay", "logarithms: as key, or one for each head"),
                  optional_operand("beta", "rates of learning: (batch, steps, kv_num_heads or 1)")},
       .outputs = {{"output", "", "(batch, steps, q_num_heads * value size)"},
                   optional_operand("present_state", "the last matrices")},
       .attributes = {{"q_num_heads", "integer"},
                      {"kv_num_heads", "integer that divides it"},
                      {"update_rule", "gated_delta (default), gated, delta or linear"},
                      {"scale", "float (default 1 / sqrt(key size))"},
                      {"chunk_size", "ignored"}},
       .variants = {"recurrent_columns"},
       .decompose = linear_attention,
       .has_kernel = true},
      {.id = "ai.onnx.CausalConvWithState",
       .summary = "A depthwise Conv over each step and those before it.",
       .dtypes = kFloatDTypes,
       .inputs = {{"input", "x", "(batch, channels, steps)"},
                  {"weight", "", "(channels, 1, taps)"},
                  optional_operand("bias", "(channels)"),
                  optional_operand("past_state", "(batch, channels, the steps before) (default zeros)")},
       .outputs = {{"output", "y", "the shape of input"},
                   optional_operand("present_state", "the next past_state")},
       .attributes = {{"activation", "none (default), or silu or swish"},
                      {"dilation", "integer (default 1)"}},
       .variants = {"window_direct"},
       .decompose = causal_conv,
       .has_kernel = true},
      {.id = "wgops.LinearRecurrence",
       .inputs = {{"queries"}, {"keys"}, {"values"}, {"decays"}, {"rates"}, {"initial"}},
       .outputs = {{"all"}},
       .attributes = {{"delta"}},
       .infer =
           [](const Request& request) {
             Shape answers = request.inputs[0].shape;
             answers[3] = request.inputs[2].shape[3];
             return Specs{
                 {DType::float32, {kernels::volume(request.inputs[5].shape) + kernels::volume(answers)}}};
           },
       .lower = lower_linear_recurrence,
       .has_kernel = true,
       .folds = false}};
}

}  // namespace wgops::ops
