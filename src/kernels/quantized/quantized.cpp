#include "kernels/quantized/quantized.hpp"

#include <algorithm>
#include <bit>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/map/sources.hpp"
#include "kernels/matmul/tiled.hpp"

namespace wgops::kernels {
namespace {

constexpr Candidate kStreamed{"quantized_rows", "few rows use each weight"};
constexpr Candidate kTiled{"quantized_tiled", "each tile of the result reuses what it unpacks"};
constexpr Candidate kHalved{"quantized_half", "accuracy_level allows short sums in float16"};

/// With more, unpacking each weight again for every four rows costs more than staging it.
constexpr std::int64_t kMostStreamedRows = 16;
constexpr std::int64_t kRowsAtOnce = 4;
/// Teams grow until there are so many invocations. More would only stage the rows more often.
constexpr std::int64_t kEnoughInvocations = 1 << 16;
constexpr std::int64_t kLeastTeam = 8;
/// An invocation stages no more vectors at a time, since they pass through its registers.
constexpr std::int64_t kMostStagedVectors = 8;
/// Of each column, for one invocation.
constexpr std::int64_t kMostUnrolledPieces = 4;

std::int64_t piece_bytes_of(const Planner& planner, const QuantizedMatrix& matrix) {
  const auto [slot, range] = matrix.ranges()[0];
  const std::int64_t bytes =
      alignment_of({matrix.block * matrix.bits / 8, matrix.levels.offset, planner.tunable("READ_BYTES", 16)});
  return planner.reaches(slot, range, bytes) ? bytes : 4;
}

std::int64_t default_team(std::int64_t pieces, std::int64_t columns) {
  std::int64_t team = kLeastTeam;
  while (team < pieces && columns / 4 * team < kEnoughInvocations) team *= 2;
  return team;
}

/// Every workgroup stages the whole row, so a longer one is shared among more invocations.
std::int64_t default_threads(std::int64_t pieces) {
  return power_at_least(std::clamp<std::int64_t>(4 * pieces, 128, 512));
}

bool stores_fours(const QuantizedProduct& product, const Epilogue& epilogue) {
  return product.matrix.columns % 4 == 0 && epilogue.output.offset % 4 == 0;
}

void dispatch_rows(Planner& planner, const QuantizedProduct& product, const Epilogue& epilogue) {
  const QuantizedMatrix& matrix = product.matrix;
  const std::int64_t piece_bytes = piece_bytes_of(planner, matrix);
  const std::int64_t pieces = matrix.column_bytes() / piece_bytes;
  const std::int64_t quads = 2 * piece_bytes / matrix.bits;
  const std::int64_t room = planner.limits().max_workgroup_bytes / 16;
  const std::int64_t threads =
      power_at_most(std::clamp<std::int64_t>(planner.workgroup_size(default_threads(pieces)), 16, room / 2));
  const std::int64_t stageable = std::min(room, kMostStagedVectors * threads + kRowsAtOnce * quads);
  const std::int64_t rows =
      std::min({product.rows, kRowsAtOnce, room / threads - 1, stageable / (5 * quads)});
  const std::int64_t most_span = stageable / (rows * quads) - 1;
  const std::int64_t most_team = power_at_most(most_span);
  const std::int64_t team = std::clamp(planner.tunable("TEAM", default_team(pieces, matrix.columns)),
                                       std::int64_t{4}, std::min(most_team, threads));
  const std::int64_t span = pieces <= most_span ? pieces : round_down(most_span, team);
  const bool unrolls = planner.bakes() && rows == 1 && span == pieces && pieces % team == 0 &&
                       pieces / team <= kMostUnrolledPieces;

  DispatchBuilder builder(planner, "quantized/rows.wgsl", epilogue.output.slot, planner.bakes());
  declare_matrix(builder, matrix, piece_bytes);
  const Chunks fours{4, matrix.depth % 4 == 0 ? 0 : kAnyStart};
  builder.set({{"input", declare_function(builder, "input", product.input, fours)}});
  if (product.norm) {
    builder.set({{"scaled", declare_function(builder, "scaled", product.norm->scaled, fours)}});
    builder.parameter("epsilon", std::bit_cast<std::uint32_t>(product.norm->epsilon));
  }
  builder.parameter("output", declare_epilogue(builder, epilogue, DType::float32,
                                               {stores_fours(product, epilogue) ? 4 : 1}, 16));
  builder.parameter("rows", product.rows);
  builder.parameter("columns", matrix.columns);
  builder.parameter("depth", matrix.depth);
  const std::int64_t row_tiles = ceil_div(product.rows, rows);
  const std::int64_t column_tiles = ceil_div(matrix.columns, threads / team * 4);
  builder.index_map("tile_of", {0, 0}, {{row_tiles, {rows, 0}}, {column_tiles, {0, threads / team * 4}}},
                    Dividend::any);
  builder.set({{"normed", product.norm.has_value()},
               {"rows", rows},
               {"team", team},
               {"adders", std::min<std::int64_t>(team, 8)},
               {"span", span},
               {"steps", unrolls ? pieces / team : 0},
               {"vectors", std::max(rows * quads * (span + 1), (rows + 1) * threads)}});
  builder.finish(row_tiles * column_tiles, threads);
}

bool can_halve(const Planner& planner, const QuantizedProduct& product) {
  const QuantizedMatrix& matrix = product.matrix;
  const Leaf& rows = product.input.leaves[0];
  return product.may_halve && planner.features().shader_f16 && rows.dtype == DType::float16 &&
         rows.offset % 16 == 0 && matrix.depth % 8 == 0 &&
         (!matrix.zero_points || matrix.zero_points->dtype == DType::uint8);
}

/// The matrix stands in the product as one of dense floats would, and a pair of float16 as one float32.
Product as_tiled(const QuantizedProduct& product, bool halves) {
  const QuantizedMatrix& matrix = product.matrix;
  const std::int64_t depth = matrix.depth / (halves ? 2 : 1);
  View a = product.input.leaves[0].view();
  if (halves) a.dtype = DType::float32;
  a.strides = {depth * a.element_bytes(), 0, a.element_bytes()};
  const View b{matrix.levels.slot, DType::float32, 0, {0, 4 * matrix.blocks() * matrix.block, 4}};
  return {.space = {product.rows, matrix.columns, depth},
          .result_axes = 2,
          .a = {a},
          .b = Factor{b},
          .summing = halves ? Summing::halves : Summing::real,
          .quantized = matrix};
}

}  // namespace

std::int64_t QuantizedProduct::bindings(const Planner& planner) const {
  return std::ssize(matrix.ranges()) + Sources(planner, input.leaves).bindings() +
         (norm ? Sources(planner, norm->scaled.leaves).bindings() : 0);
}

bool are_streamed(const Planner& planner, std::int64_t rows) {
  const std::string_view asked = planner.asked_variant();
  return asked == kStreamed.variant ||
         (asked != kTiled.variant && asked != kHalved.variant && rows <= kMostStreamedRows);
}

bool quantized_takes(const Planner& planner, const QuantizedProduct& product, Epilogue epilogue) {
  return epilogue.dense() && epilogue.align({product.rows, product.matrix.columns}) &&
         !axis_to_cut(planner, epilogue) &&
         (planner.has_native(epilogue.output.dtype) || stores_fours(product, epilogue)) &&
         has_bindings_for(planner, epilogue, product.bindings(planner));
}

void plan_quantized(Planner& planner, const QuantizedProduct& product, const Epilogue& epilogue) {
  const auto& [matrix, rows, may_halve, input, norm] = product;
  Signature signature;
  signature.add(kStreamed.variant, matrix, rows, may_halve, input, epilogue, norm.has_value());
  if (norm) signature.add(norm->scaled, norm->epsilon);
  planner.plan_once(std::move(signature), [&] {
    const bool streamed = are_streamed(planner, product.rows);
    std::vector candidates{streamed ? kStreamed : kTiled};
    if (!streamed && can_halve(planner, product)) candidates.insert(candidates.begin(), kHalved);
    const std::string_view variant = planner.choose(
        fmt::format("product, {} bits, for {}", product.matrix.bits, candidates[0].variant), candidates);
    planner.stage().flops = 2 * product.rows * product.matrix.columns * product.matrix.depth;
    if (streamed) return dispatch_rows(planner, product, epilogue);
    Product tiled = as_tiled(product, variant == kHalved.variant);
    Epilogue aligned = epilogue;
    std::ignore = aligned.align(tiled.result());
    tiled.refine(aligned.space());
    dispatch_tiles(planner, tiled, aligned, {}, {});
  });
}

}  // namespace wgops::kernels
