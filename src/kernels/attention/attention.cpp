#include "kernels/attention/attention.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/map/sources.hpp"
#include "kernels/matmul/factor.hpp"

namespace wgops::kernels {
namespace {

constexpr std::string_view kAttentionVariant = "attention_tiled";
/// An invocation holds its share of a row of the result in registers.
constexpr std::int64_t kMostValueSize = 256;
constexpr std::int64_t kAttentionThreads = 128;
/// Fewer queries would leave a tile nothing to reuse, and fewer in all the batches would leave the GPU idle.
constexpr std::int64_t kLeastQueries = 16;
constexpr std::int64_t kLeastRows = 3072;
/// So many fill the GPU even where each invocation takes twice the columns.
constexpr std::int64_t kManyRows = 1 << 15;
/// Two products have larger blocks of sums, and are the faster unless causality halves the work of narrow
/// heads,
constexpr std::int64_t kMostCausalSize = 96;
/// or heads are so narrow that moving the scores costs more than making them,
constexpr std::int64_t kNarrowSize = 32;
/// or the scores would take this many bytes.
constexpr std::int64_t kMostScoreBytes = std::int64_t{256} << 20;

/// A workgroup takes `queries` through all the keys, `keys` at a time. Its invocations lie `across` to a
/// block of `block` queries, and share out that block's keys and the columns of its result in groups of four.
struct AttentionTiling {
  std::int64_t queries = 32;
  std::int64_t keys = 64;
  std::int64_t block = 4;
  std::int64_t across = 8;
  std::int64_t depth = 16;  ///< of the keys' elements, or of the values' rows, that are staged at a time
  std::int64_t size = 0;
  std::int64_t value_size = 0;

  std::int64_t threads() const { return queries / block * across; }
  std::int64_t columns() const { return round_up(value_size, 4 * across); }
  /// The vectors of one staged term. Their count is odd, against bank conflicts.
  std::int64_t pitch() const { return std::max(queries + keys, columns()) / 4 | 1; }
  /// Of the weights, the rows' maxima, and what is staged.
  std::int64_t vectors() const { return (keys + across) * (queries / 4 + 1) + depth * pitch(); }
};

std::optional<AttentionTiling> attention_tiling(const Planner& planner, const Attention& problem) {
  AttentionTiling tiling{.size = problem.keys.space.back(), .value_size = problem.values.space.back()};
  const bool many = problem.queries.batch() * problem.queries.rows() >= kManyRows;
  tiling.across = planner.tunable("ACROSS", tiling.value_size > (many ? 2 : 1) * kNarrowSize ? 16 : 8);
  tiling.queries = planner.tunable("QUERIES", kAttentionThreads / tiling.across * tiling.block);
  tiling.keys = std::max(planner.tunable("KEYS", 0), 4 * tiling.across);
  tiling.block = planner.tunable("QUERY_BLOCK", tiling.block);
  tiling.depth = std::min(planner.tunable("STAGED", tiling.size % 32 == 0 ? 32 : 16), tiling.keys);
  while (16 * tiling.vectors() > planner.limits().max_workgroup_bytes ||
         tiling.threads() > planner.workgroup_size(256)) {
    if (tiling.depth > 8) {
      tiling.depth /= 2;
    } else if (tiling.queries > 32) {
      tiling.queries /= 2;
    } else if (tiling.keys > 4 * tiling.across) {
      tiling.keys /= 2;
    } else {
      return {};
    }
  }
  return tiling;
}

Axes axes_between(std::size_t begin, std::size_t end) {
  Axes axes(end - begin);
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

/// The queries and the keys are summed along their rows, and the values across theirs.
Key declare_matrices(DispatchBuilder& builder, const std::string& name, const Matrices& matrices,
                     bool transposed, std::int64_t tile, const AttentionTiling& tiling) {
  const std::size_t last = matrices.space.size() - 1;
  Roles roles{.batch = axes_between(0, matrices.batch_axes),
              .rows = axes_between(matrices.batch_axes, last),
              .depth = {last}};
  if (transposed) std::swap(roles.rows, roles.depth);
  const Factor factor{matrices.view};
  const Planner& planner = builder.planner();
  // In a plain call, nothing may depend on the length of a sentence.
  const bool any_size = !planner.prepared() && matrices.view.strides[last] != matrices.view.element_bytes();
  Loading loading(planner, factor, matrices.space, roles, roles.rows, any_size);
  loading.spread = false;
  return declare_factor(builder, name, loading, roles, {tile, tiling.depth, tiling.threads(), transposed});
}

/// What every chunk of four results' address is a multiple of, or 0 if they must be stored singly.
std::int64_t result_alignment(const Epilogue& epilogue) {
  return chunk_alignment(epilogue, {epilogue.space().size() - 1});
}

/// Gives it a last axis that is a row of the result.
bool align_to_rows(const Attention& problem, Epilogue& epilogue) {
  return epilogue.align(problem.result()) && epilogue.space().back() == problem.result().back();
}

void dispatch_attention(Planner& planner, const Attention& problem, const Epilogue& epilogue) {
  planner.choose(fmt::format("attention, {}", dtype_name(problem.keys.view.dtype)),
                 {{kAttentionVariant, "the scores stay on the chip"}});
  const std::optional<AttentionTiling> tiling = attention_tiling(planner, problem);
  if (!tiling) fail<Unsupported>("{} does not fit a workgroup with these tunables", kAttentionVariant);
  const Shape result = problem.result();
  const std::int64_t keys = problem.keys.rows();
  const Weighting& weighting = problem.weighting;
  const std::int64_t seen =
      weighting.causal_period > 0 ? std::min(weighting.past + (weighting.causal_period + 1) / 2, keys) : keys;
  planner.stage().flops = 2 * result[0] * result[1] * seen * (tiling->size + tiling->value_size);

  DispatchBuilder builder(planner, "attention/attention.wgsl", epilogue.output.slot, planner.bakes());
  builder.library("floats");
  const Key query = declare_matrices(builder, "query", problem.queries, false, tiling->queries, *tiling);
  const Key key = declare_matrices(builder, "key", problem.keys, false, tiling->keys, *tiling);
  const Key value = declare_matrices(builder, "value", problem.values, true, tiling->columns(), *tiling);
  const Key scores = declare_function_at(builder, "scored", problem.scores,
                                         {4, planner.prepared() && keys % 4 == 0 ? 0 : kAnyStart},
                                         {keys, result[1], result[0]});
  const std::int64_t alignment = result_alignment(epilogue);
  const std::int64_t origin =
      declare_epilogue(builder, epilogue, DType::float32, {alignment > 0 ? 4 : 1},
                       std::max<std::int64_t>(alignment, 4), {result[2], result[1], result[0]});
  declare_places(builder, "output_row", {origin}, epilogue.space(),
                 axes_between(0, epilogue.space().size() - 1), std::vector{epilogue.output});
  builder.parameter("output_step", epilogue.output.strides.back());
  builder.divisor("period", std::max<std::int64_t>(weighting.causal_period, 1), Dividend::any);
  builder.parameter("past", weighting.past);
  // The last queries see the most keys, so they start first.
  const std::int64_t tiles = ceil_div(result[1], tiling->queries);
  builder.index_map("tile_of", {0, (tiles - 1) * tiling->queries},
                    {{result[0], {1, 0}}, {tiles, {0, -tiling->queries}}}, Dividend::any);
  builder.set({{"factors", std::vector{query, key, value}},
               {"scores", scores},
               {"causal", weighting.causal_period > 0},
               {"nan_to_zero", weighting.nan_to_zero},
               {"tile_depth", tiling->depth},
               {"points", 1},
               {"block_rows", tiling->block},
               {"across", tiling->across},
               {"pitch", tiling->pitch()}});
  builder.finish(result[0] * tiles, tiling->threads());
}

}  // namespace

std::int64_t Matrices::batch() const { return extent_of(space, axes_between(0, batch_axes)); }

std::int64_t Matrices::rows() const { return volume(space) / (batch() * space.back()); }

bool attention_pays(const Planner& planner, const Shape& scores, std::int64_t value_size,
                    const Weighting& weighting) {
  if (scores[2] == 1 || value_size == 1 || value_size > kMostValueSize || planner.tunable("FUSE", 1) == 0)
    return false;
  if (!planner.asked_variant().empty()) return planner.asked_variant() == kAttentionVariant;
  const bool halved = weighting.causal_period > weighting.past && value_size <= kMostCausalSize;
  return scores[1] >= kLeastQueries && scores[0] * scores[1] >= kLeastRows &&
         (halved || value_size <= kNarrowSize || 4 * volume(scores) > kMostScoreBytes);
}

bool attention_fits(const Planner& planner, const Attention& problem) {
  const auto fits = [&](const Matrices& matrices) {
    return planner.fits(matrices.view.slot, reach(matrices.view, matrices.space));
  };
  return attention_tiling(planner, problem) && fits(problem.queries) && fits(problem.keys) &&
         fits(problem.values) && !axis_to_cut(planner, problem.scores) &&
         volume(problem.result()) * 4 + planner.window_slack() <= planner.binding_bytes() &&
         Sources(planner, problem.scores.leaves).bindings() + 4 <= planner.limits().max_storage_buffers;
}

bool attention_takes(const Planner& planner, const Attention& problem, Epilogue epilogue) {
  return align_to_rows(problem, epilogue) && !axis_to_cut(planner, epilogue) &&
         (planner.has_native(epilogue.output.dtype) || result_alignment(epilogue) > 0) &&
         has_bindings_for(planner, epilogue, 3 + Sources(planner, problem.scores.leaves).bindings());
}

void plan_attention(Planner& planner, const Attention& problem, Epilogue epilogue) {
  const auto& [queries, keys, values, scores, weighting] = problem;
  const auto& [causal_period, past, nan_to_zero] = weighting;
  Signature signature;
  signature.add(kAttentionVariant, scores, causal_period, past, nan_to_zero, epilogue);
  for (const Matrices* matrices : {&queries, &keys, &values}) {
    const auto& [view, space, batch_axes] = *matrices;
    signature.add(view, space, batch_axes);
  }
  planner.plan_once(std::move(signature), [&] {
    align_to_rows(problem, epilogue);
    dispatch_attention(planner, problem, epilogue);
  });
}

}  // namespace wgops::kernels
