#include "ops/attention/attend.hpp"

#include <algorithm>
#include <cmath>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/joins.hpp"
#include "fusion/views.hpp"
#include "kernels/attention/decode.hpp"
#include "ops/attention/weighted_sum.hpp"
#include "ops/own_kernel.hpp"
#include "ops/product/contraction.hpp"
#include "ops/reduce/folding.hpp"

namespace wgops::ops {
namespace {

using fusion::Lowering;

constexpr std::size_t kQueryAxis = 2;
constexpr std::size_t kKeyAxis = 3;

/// Causal attention takes its queries in blocks, each with only the keys that it sees. Eight blocks do 56% of
/// the whole work, and one of fewer rows than this would not fill a product's tiles.
constexpr std::int64_t kMostBlocks = 8;
constexpr std::int64_t kBlockRows = 256;

Value swap_heads_and_tokens(Lowering& lowering, const Value& value) {
  const Shape& shape = value.spec.shape;
  if (value.spec.elements() == 0) return reshape(value, {shape[0], shape[2], shape[1], shape[3]});
  return transpose(lowering, value, {0, 2, 1, 3});
}

Value with_rank_of_scores(const Value& mask) {
  Shape shape = mask.spec.shape;
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  return reshape(mask, shape);
}

Value or_hidden(Lowering& lowering, const std::optional<Value>& seen, const Value& scores) {
  return seen ? compute(lowering, "select", DType::float32, {*seen, scores, float_constant(-HUGE_VAL)})
              : scores;
}

/// The queries of one key head are the rows of one product, so that its keys are read once.
Value grouped_product(Lowering& lowering, const AttentionShape& shape, const Value& rows,
                      const Value& matrices) {
  const Shape grouped{shape.batch, shape.key_heads, shape.heads / shape.key_heads * shape.queries,
                      rows.spec.shape[3]};
  return reshape(matrix_product(lowering, reshape(rows, grouped), matrices),
                 {shape.batch, shape.heads, shape.queries, matrices.spec.shape[3]});
}

Value float_step(Lowering& lowering, std::string_view function, Values arguments) {
  return compute(lowering, function, DType::float32, std::move(arguments));
}

/// Stores the scores, and adds them to `results`, if they are wanted at this step.
void note(Lowering& lowering, const Attention& attention, ScoreStep done, Value& scores, Values& results) {
  if (attention.wanted == done) results.push_back(scores = lowering.keep(scores));
}

Value masked_scores(Lowering& lowering, const Attention& attention, Values& results) {
  Value scores =
      grouped_product(lowering, attention.shape, attention.q, transpose(lowering, attention.k, {0, 1, 3, 2}));
  scores = float_step(lowering, "mul", {scores, float_constant(attention.scale)});
  note(lowering, attention, ScoreStep::scaled, scores, results);
  if (attention.softcap > 0) {
    const Value cap = float_constant(attention.softcap);
    scores = float_step(lowering, "mul",
                        {float_step(lowering, "tanh", {float_step(lowering, "div", {scores, cap})}), cap});
  }
  note(lowering, attention, ScoreStep::capped, scores, results);
  if (attention.added) scores = float_step(lowering, "add", {scores, *attention.added});
  scores = or_hidden(lowering, attention.seen, scores);
  note(lowering, attention, ScoreStep::masked, scores, results);
  return scores;
}

/// With zeros for the queries that see nothing. The masks alone decide that, so a NaN among the inputs still
/// shows.
Value zero_if_blind(Lowering& lowering, const Attention& attention, const Value& rows) {
  const Value bias = or_hidden(lowering, attention.seen, attention.added.value_or(float_constant(0)));
  const Value most = fold_axes(lowering, with_rank_of_scores(bias), {kKeyAxis}, {kernels::Fold::max});
  const Value blind = lowering.keep(compute(lowering, "is_negative_inf", DType::boolean, {most}));
  return float_step(lowering, "select", {blind, float_constant(0), rows});
}

/// `masked` says that `added` and `seen` may hide every key of a query.
Values attend_at_once(Lowering& lowering, const Attention& attention, bool masked) {
  Values results(1);
  Value weights =
      normalize(lowering, masked_scores(lowering, attention, results), {kKeyAxis}, {kernels::Fold::softmax});
  if (masked) weights = zero_if_blind(lowering, attention, weights);
  note(lowering, attention, ScoreStep::weighted, weights, results);
  results[0] = grouped_product(lowering, attention.shape, weights, attention.v);
  return results;
}

/// The kernel sees to causality itself.
std::optional<Value> attend_in_one_kernel(Lowering& lowering, const Attention& attention) {
  if (attention.wanted) return {};
  const AttentionShape& shape = attention.shape;
  Values none;
  const Value scores =
      reshape(masked_scores(lowering, attention, none),
              {shape.batch, shape.key_heads, shape.heads / shape.key_heads * shape.queries, shape.keys});
  const std::optional<Value> result =
      fused_attention(lowering, scores, attention.v, {attention.causal ? shape.queries : 0, shape.past});
  if (!result) return {};
  return reshape(*result, {shape.batch, shape.heads, shape.queries, shape.value_size});
}

/// Nothing unless each head has one query that sees every key, and those and the values lie densely in
/// memory.
std::optional<Value> attend_to_cache(Lowering& lowering, const Attention& attention) {
  const kernels::Planner& planner = *lowering.planner();
  const AttentionShape& shape = attention.shape;
  const TensorSpec result = shape.outputs(attention.q.spec.dtype, false)[0];
  const DType dtype = attention.k.spec.dtype;
  const std::string_view asked = planner.asked_variant();
  if (planner.tunable("FUSE", 1) == 0 || (!asked.empty() && asked != kernels::kDecodeVariant)) return {};
  if (shape.queries > 1 || attention.wanted || attention.added || attention.seen ||
      (attention.causal && shape.past + 1 < shape.keys) || shape.size != shape.value_size ||
      shape.size % 8 != 0 || attention.v.spec.dtype != dtype || !can_decode(planner, shape.size) ||
      !fits_binding(planner, 12 * result.elements()))
    return {};
  std::vector<kernels::View> caches;
  for (const Value* part : {&attention.k, &attention.v}) {
    const kernels::Expression load = lowering.keep(*part).expression;
    const kernels::Leaf& leaf = load.leaves[0];
    if (!leaf.dense(load.space) || leaf.offset % 16 != 0 || !planner.fits(leaf.slot, leaf.range())) return {};
    caches.push_back(leaf.view());
  }
  const auto queries = bindable(lowering, as_dtype(lowering, attention.q, DType::float32));
  if (!queries) return {};
  const kernels::Decoding problem{*queries,
                                  {},
                                  caches[0],
                                  caches[1],
                                  shape.batch,
                                  shape.heads,
                                  shape.key_heads,
                                  shape.size,
                                  shape.keys,
                                  shape.keys,
                                  0,
                                  static_cast<float>(attention.scale),
                                  static_cast<float>(attention.softcap)};
  return run_kernel(
      lowering, {attention.q, attention.k, attention.v}, result,
      [problem](kernels::Planner& own, const kernels::View& output) { plan_decoding(own, problem, output); });
}

/// The queries from `first` on, with the keys that the last of them sees.
Attention causal_block(Lowering& lowering, Attention block, std::int64_t first, std::int64_t rows) {
  AttentionShape& shape = block.shape;
  shape.queries = std::min(rows, shape.queries - first);
  shape.keys = std::min(shape.keys, shape.past + first + shape.queries);
  const auto cut = [&](Value& value, std::size_t axis, const fusion::Span& span) {
    if (value.spec.shape[axis] > 1) value = slice(lowering, value, axis, span);
  };
  cut(block.q, kQueryAxis, {first, shape.queries});
  for (Value* part : {&block.k, &block.v}) cut(*part, 2, {0, shape.keys});
  for (std::optional<Value>* mask : {&block.added, &block.seen}) {
    if (!*mask) continue;
    cut(**mask, kQueryAxis, {first, shape.queries});
    cut(**mask, kKeyAxis, {0, shape.keys});
  }
  return block;
}

}  // namespace

void AttentionShape::add_past(const Request& request, std::size_t input) {
  const std::vector<Operand>& operands = get_operator(request.op).inputs;
  if (is_given(request, input) != is_given(request, input + 1))
    fail("{} and {} must be given together", operands[input].name, operands[input + 1].name);
  if (!is_given(request, input)) return;
  const Shape& given = request.inputs[input].shape;
  past = given.size() == 4 ? given[2] : 0;
  keys += past;
  check_shape(request, input, {batch, key_heads, past, size});
  check_shape(request, input + 1, {batch, key_heads, past, value_size});
}

Specs AttentionShape::outputs(DType dtype, bool joined) const {
  return {
      {dtype, joined ? Shape{batch, queries, heads * value_size} : Shape{batch, heads, queries, value_size}},
      {dtype, {batch, key_heads, keys, size}},
      {dtype, {batch, key_heads, keys, value_size}}};
}

Shape head_shape(const Request& request, std::size_t input, std::string_view attribute) {
  const std::string_view name = get_operator(request.op).inputs[input].name;
  Shape shape = request.inputs[input].shape;
  if (shape.size() == 3) {
    const std::optional<std::int64_t> heads = get_int(request.attributes, attribute);
    if (!heads) fail("{} is missing, which {} {} needs", attribute, name, shape);
    if (*heads < 1 || shape[2] % *heads != 0)
      fail("{} is {}, but must divide the last extent of {} {}", attribute, *heads, name, shape);
    shape = {shape[0], *heads, shape[1], shape[2] / *heads};
  }
  if (shape.size() != 4 || shape[1] == 0 || shape[3] == 0)
    fail("{} is {}, but must have three or four axes, and heads that are not empty", name,
         to_string(request.inputs[input]));
  return shape;
}

Value for_many_readers(Lowering& lowering, const Value& value) {
  return lowering.awaits_producer(value) ? lowering.keep(value) : value;
}

Value rounded_to(Lowering& lowering, const Value& value, DType dtype) {
  return value.spec.elements() == 0 ? fusion::filled({dtype, value.spec.shape}, 0)
                                    : as_dtype(lowering, value, dtype);
}

Value split_heads(Lowering& lowering, const Value& value, std::int64_t heads) {
  const Shape& shape = value.spec.shape;
  if (shape.size() == 4) return value;
  return swap_heads_and_tokens(lowering, reshape(value, {shape[0], shape[1], heads, shape[2] / heads}));
}

Value join_heads(Lowering& lowering, const Value& value) {
  const Shape& shape = value.spec.shape;
  return reshape(swap_heads_and_tokens(lowering, value), {shape[0], shape[2], shape[1] * shape[3]});
}

Value after_past(Lowering& lowering, const Value* past, const Value& value) {
  if (past == nullptr) return value;
  TensorSpec spec = value.spec;
  spec.shape[2] += past->spec.shape[2];
  if (spec.elements() == 0) return fusion::filled(spec, 0);
  if (past->spec.elements() == 0) return value;
  return concat(lowering, {as_dtype(lowering, *past, spec.dtype), value}, 2);
}

void Attention::add(Lowering& lowering, const Value& more) {
  const Value wide =
      with_rank_of_scores(as_dtype(lowering, for_many_readers(lowering, more), DType::float32));
  added = added ? compute(lowering, "add", DType::float32, {*added, wide}) : wide;
}

void Attention::allow_only(Lowering& lowering, const Value& these) {
  const Value mask = with_rank_of_scores(for_many_readers(lowering, these));
  seen = seen ? compute(lowering, "and", DType::boolean, {*seen, mask}) : mask;
}

Values attend(Lowering& lowering, Attention attention) {
  const AttentionShape shape = attention.shape;
  if (kernels::volume(shape.scores()) == 0) {
    return {fusion::filled(shape.outputs(DType::float32, false)[0], 0),
            fusion::filled({DType::float32, shape.scores()}, 0)};
  }
  if (attention.scale == 0) attention.scale = 1 / std::sqrt(shape.size);
  const bool masked = attention.added || attention.seen;
  for (Value* part : {&attention.q, &attention.k, &attention.v}) *part = for_many_readers(lowering, *part);
  if (const std::optional<Value> decoded = attend_to_cache(lowering, attention)) return {*decoded};
  const std::optional<Value> fused = attend_in_one_kernel(lowering, attention);
  if (attention.causal && shape.past + 1 < shape.keys) {
    const Value ahead = fusion::coordinates({shape.queries, shape.keys}, {-1, 1}, -shape.past);
    attention.allow_only(lowering, compute(lowering, "less_equal", DType::boolean,
                                           {ahead, fusion::filled({ahead.spec.dtype}, 0)}));
  }
  if (fused) return {masked ? zero_if_blind(lowering, attention, *fused) : *fused};
  const std::int64_t rows = round_up(ceil_div(shape.queries, kMostBlocks), kBlockRows);
  if (!attention.causal || attention.wanted || shape.queries < 2 * rows || shape.past > shape.queries)
    return attend_at_once(lowering, attention, masked);

  for (Value* part : {&attention.q, &attention.k, &attention.v}) *part = lowering.keep(*part);
  Values blocks;
  blocks.reserve(kMostBlocks);
  for (std::int64_t first = 0; first < shape.queries; first += rows)
    blocks.push_back(
        lowering.keep(attend_at_once(lowering, causal_block(lowering, attention, first, rows), masked)[0]));
  return {concat(lowering, std::move(blocks), kQueryAxis)};
}

}  // namespace wgops::ops
