// ONNX Runtime's norms that add or look up their input first.
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/terms.hpp"

namespace wgops::ops {
namespace {

template <bool kCentered>
Terms skip_norm(Decomposition& terms) {
  const Term x = terms.float_input(0);
  terms.check_rank(0, {2, 3});
  check_same_dtype(terms.request);
  check_broadcasts(terms.request, 1, x.shape());
  for (const std::size_t input : {2, 3, 4}) check_shape(terms.request, input, {x.extent(-1)});
  const Term sum = plus_optional(x + terms.input(1), terms.input(kCentered ? 4 : 3));
  const double epsilon = terms.real("epsilon", 1e-12);
  if (kCentered) {
    Terms outputs = terms.add("LayerNormalization", {sum, terms.input(2), terms.input(3)},
                              {{"epsilon", epsilon}, {"num_outputs", 3}});
    outputs.push_back(sum);
    return outputs;
  }
  const Term squares = (sum.floats() * sum.floats()).reduce("ReduceMean", {-1}, true);
  return {node("RMSNormalization", {sum, terms.input(2)}, {{"epsilon", epsilon}}),
          terms.filled(squares.spec(), 0), 1 / node("Sqrt", {squares + epsilon}), sum};
}

Terms simplified_norm(Decomposition& terms) {
  return {node("RMSNormalization", {terms.input(0), terms.input(1)}, terms.request.attributes)};
}

Terms embed_layer_norm(Decomposition& terms) {
  enum : std::size_t { kIds, kSegments, kWords, kPlaces, kSegmentTable, kGamma, kBeta, kMask, kPositions };
  const Term ids = terms.input(kIds);
  terms.check_rank(kIds, {2});
  const Term words = terms.required(kWords);
  check_float(terms.request, kWords);
  terms.check_rank(kWords, {2});
  for (const std::size_t input : {kSegments, kMask}) check_shape(terms.request, input, ids.shape());
  check_broadcasts(terms.request, kPositions, ids.shape());
  const auto rows = [&](std::size_t table, Term indices) {
    const Term given = terms.required(table);
    check_shape(terms.request, table, {given.rank() == 2 ? given.extent(0) : 1, words.extent(1)});
    return given.gather(0, indices).floats();
  };
  const Term positions = terms.input(kPositions);
  Term sum = rows(kWords, ids) + rows(kPlaces, positions.given() ? positions : terms.iota(ids.extent(1)));
  if (terms.input(kSegments).given()) sum = sum + rows(kSegmentTable, terms.input(kSegments));
  const Term y =
      node("LayerNormalization", {sum, terms.required(kGamma).floats(), terms.required(kBeta).floats()},
           {{"epsilon", terms.real("epsilon", 1e-12)}});
  const Term mask = terms.input(kMask).given() ? terms.input(kMask) : terms.filled(ids.spec(), 0);
  return {y.to(words.dtype()), equal(mask, mask.number(1)).to(DType::int32).reduce("ReduceSum", {1}),
          sum.to(words.dtype())};
}

/// `skip` says that the inputs go on with it and its bias.
template <bool kSkips>
Terms group_norm(Decomposition& terms) {
  Term x = terms.float_input(0);
  terms.check_rank(0, {4});
  const std::int64_t channel_axis = terms.flag("channels_last", true) ? 3 : 1;
  const std::int64_t channels = x.extent(channel_axis);
  for (const std::size_t input : {1, 2, 4}) check_shape(terms.request, input, {channels});
  if (kSkips) {
    Shape by_image{x.extent(0), 1, 1, 1};
    by_image[channel_axis] = channels;
    const Term skip = terms.input(3);
    if (skip.shape() != by_image && skip.shape() != Shape{x.extent(0), channels})
      check_shape(terms.request, 3, x.shape());
    x = x + (skip.rank() == 2 ? skip.reshape(by_image) : skip);
    if (terms.input(4).given()) x = x + terms.input(4).along(channel_axis, 4);
  }
  Term y = node("GroupNormalization",
                {x.floats().move_axis(channel_axis, 1), terms.input(1).floats(), terms.input(2).floats()},
                {{"num_groups", terms.at_least("groups", 1)}, {"epsilon", terms.real("epsilon", 1e-5)}});
  if (terms.flag("activation")) y = node("Swish", {y});
  y = y.to(x.dtype()).move_axis(1, channel_axis);
  return kSkips ? Terms{y, x} : Terms{y};
}

}  // namespace

Operators fused_norm_operators() {
  const AttributeInfo epsilon{"epsilon", "float, added under the root (default 1e-12)"};
  const Operand input{"input", "", "(batch, tokens, width) or (tokens, width)"};
  const Operand skip{"skip", "", "broadcasts to input"};
  const Operand gamma{"gamma", "", "(width)"};
  const std::vector<Operand> skip_outputs{{"output", "", "the shape of input"},
                                          optional_operand("mean", "float32, with a last extent of 1"),
                                          optional_operand("inv_std_var", "likewise"),
                                          optional_operand("input_skip_bias_sum", "what was normalised")};
  const std::vector<AttributeInfo> grouping{{"groups", "integer that divides C"},
                                            {"activation", "1 applies Swish (default 0)"},
                                            {"channels_last", "1 (default), or 0 for (N, C, H, W)"},
                                            {"epsilon", "float (default 1e-5)"}};
  const Operand image{"X", "x", "(N, H, W, C)"};
  Operators all{
      {.id = "ai.onnx.SimplifiedLayerNormalization",
       .summary = "ONNX Runtime's name for RMSNormalization.",
       .inputs = {{"X", "x", "any rank but 0"}, {"scale", "", "broadcasts to X"}},
       .outputs = {{"Y", "y", "the shape of X"}},
       .attributes = {{"axis", "as there"}, {"epsilon", "likewise"}, {"stash_type", "likewise"}},
       .decompose = simplified_norm},
      {.id = "com.microsoft.SkipLayerNormalization",
       .summary = "LayerNormalization of input + skip + bias, over the last axis.",
       .inputs = {input, skip, gamma, optional_operand("beta", "(width)"),
                  optional_operand("bias", "(width)")},
       .outputs = skip_outputs,
       .attributes = {epsilon},
       .decompose = skip_norm<true>},
      {.id = "com.microsoft.SkipSimplifiedLayerNormalization",
       .summary = "RMSNormalization of input + skip + bias, over the last axis.",
       .inputs = {input, skip, gamma, optional_operand("bias", "(width)")},
       .outputs = skip_outputs,
       .attributes = {epsilon},
       .decompose = skip_norm<false>},
      {.id = "com.microsoft.EmbedLayerNormalization",
       .summary = "LayerNormalization of the sum of each token's word, position and segment embeddings.",
       .inputs = {{"input_ids", "", "integers (batch, tokens)"},
                  optional_operand("segment_ids", "likewise"),
                  optional_operand("word_embedding", "(words, width), required"),
                  optional_operand("position_embedding", "(positions, width), required"),
                  optional_operand("segment_embedding", "(segments, width)"),
                  optional_operand("gamma", "(width), required"),
                  optional_operand("beta", "likewise"),
                  optional_operand("mask", "integers (batch, tokens)"),
                  optional_operand("position_ids", "broadcasts to input_ids (default 0, 1 and so on)")},
       .outputs = {{"output", "", "(batch, tokens, width)"},
                   optional_operand("mask_index", "int32 (batch): the ones in each row of mask"),
                   optional_operand("embedding_sum", "what was normalised")},
       .attributes = {epsilon, {"mask_index_type", "ignored"}},
       .decompose = embed_layer_norm},
      {.id = "com.microsoft.GroupNorm",
       .summary = "GroupNormalization with the channels last, and then an activation.",
       .inputs = {image, {"gamma", "", "(C)"}, {"beta", "", "(C)"}},
       .outputs = {{"Y", "y", "the shape of X"}},
       .attributes = grouping,
       .decompose = group_norm<false>},
      {.id = "com.microsoft.SkipGroupNorm",
       .summary = "GroupNorm of X + skip + bias.",
       .inputs = {image,
                  {"gamma", "", "(C)"},
                  {"beta", "", "(C)"},
                  {"skip", "", "the shape of X, (N, 1, 1, C) or (N, C)"},
                  optional_operand("bias", "(C)")},
       .outputs = {{"Y", "y", "the shape of X"}, optional_operand("S", "what was normalised")},
       .attributes = grouping,
       .decompose = group_norm<true>},
  };
  for (Operator& op : all) {
    op.dtypes = kFloatDTypes;
    op.variants = {"normalize_rows", "normalize_held", "normalize_passes"};
    op.has_kernel = true;
  }
  return all;
}

}  // namespace wgops::ops
