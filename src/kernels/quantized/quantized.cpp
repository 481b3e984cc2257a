#include "kernels/quantized/quantized.hpp"

#include <algorithm>
#include <bit>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/map/sources.hpp"
#include "kernels/matmul/tiled.hpp"

namespace wgops::kernels {
namespace {

constexpr std::string_view kRowsVariant = "quantized_rows";
constexpr std::string_view kTiledVariant = "quantized_tiled";

/// With more, unpacking each weight again for every four rows costs more than staging it.
constexpr std::int64_t kMostStreamedRows = 16;
constexpr std::int64_t kRowsAtOnce = 4;
/// A team grows past a subgroup's size only while the workgroups are fewer.
constexpr std::int64_t kEnoughWorkgroups = 256;
constexpr std::int64_t kStagedBytes = 16 << 10;

std::int64_t piece_bytes_of(const Planner& planner, const QuantizedMatrix& matrix) {
  const auto [slot, range] = matrix.ranges()[0];
  const std::int64_t bytes = alignment_of({matrix.block * matrix.bits / 8, matrix.levels.offset});
  return planner.reaches(slot, range, bytes) ? bytes : 4;
}

/// The largest that leaves few of its invocations without a piece in the last turn.
std::int64_t default_team(std::int64_t pieces, std::int64_t columns, std::int64_t threads) {
  const auto workgroups = [&](std::int64_t team) { return columns * team / (4 * threads); };
  std::int64_t team = 32;
  while (team > 4 && 7 * round_up(pieces, team) > 8 * pieces) team /= 2;
  while (team < pieces && team < threads && workgroups(team) < kEnoughWorkgroups) team *= 2;
  return team;
}

bool stores_fours(const QuantizedProduct& product, const Epilogue& epilogue) {
  return product.matrix.columns % 4 == 0 && epilogue.output.offset % 4 == 0;
}

void dispatch_rows(Planner& planner, const QuantizedProduct& product, const Epilogue& epilogue) {
  const QuantizedMatrix& matrix = product.matrix;
  const std::int64_t piece_bytes = piece_bytes_of(planner, matrix);
  const std::int64_t pieces = matrix.column_bytes() / piece_bytes;
  const std::int64_t quads = 2 * piece_bytes / matrix.bits;
  const std::int64_t room = std::min<std::int64_t>(kStagedBytes, planner.limits().max_workgroup_bytes) / 16;
  const auto threads = static_cast<std::int64_t>(
      std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(planner.workgroup_size(128), 8, room)));
  const std::int64_t rows = std::min({product.rows, kRowsAtOnce, room / threads, room / (5 * quads)});
  const auto most_team = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(room / (rows * quads) - 1));
  const std::int64_t team = std::clamp(planner.tunable("TEAM", default_team(pieces, matrix.columns, threads)),
                                       std::int64_t{4}, std::min(most_team, threads));
  const std::int64_t span = std::min(round_up(pieces, team), round_down(room / (rows * quads) - 1, team));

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
               {"span", span},
               {"vectors", rows * std::max(quads * (span + 1), threads)}});
  builder.finish(row_tiles * column_tiles, threads);
}

/// The matrix stands in the product as one of dense floats would.
Product as_tiled(const QuantizedProduct& product) {
  const QuantizedMatrix& matrix = product.matrix;
  View a = product.input.leaves[0].view();
  a.strides = {matrix.depth * a.element_bytes(), 0, a.element_bytes()};
  const View b{matrix.levels.slot, DType::float32, 0, {0, 4 * matrix.blocks() * matrix.block, 4}};
  return {.space = {product.rows, matrix.columns, matrix.depth},
          .result_axes = 2,
          .a = {a},
          .b = Factor{b},
          .quantized = matrix};
}

}  // namespace

std::int64_t QuantizedProduct::bindings(const Planner& planner) const {
  return std::ssize(matrix.ranges()) + Sources(planner, input.leaves).bindings() +
         (norm ? Sources(planner, norm->scaled.leaves).bindings() : 0);
}

bool are_streamed(const Planner& planner, std::int64_t rows) {
  const std::string_view asked = planner.asked_variant();
  return asked == kRowsVariant || (asked != kTiledVariant && rows <= kMostStreamedRows);
}

bool quantized_takes(const Planner& planner, const QuantizedProduct& product, Epilogue epilogue) {
  return epilogue.dense() && epilogue.align({product.rows, product.matrix.columns}) &&
         !axis_to_cut(planner, epilogue) &&
         (planner.has_native(epilogue.output.dtype) || stores_fours(product, epilogue)) &&
         has_bindings_for(planner, epilogue, product.bindings(planner));
}

void plan_quantized(Planner& planner, const QuantizedProduct& product, const Epilogue& epilogue) {
  const auto& [matrix, rows, input, norm] = product;
  Signature signature;
  signature.add(kRowsVariant, matrix, rows, input, epilogue, norm.has_value());
  if (norm) signature.add(norm->scaled, norm->epsilon);
  planner.plan_once(std::move(signature), [&] {
    const bool streamed = are_streamed(planner, product.rows);
    planner.choose(fmt::format("product, {} bits, {}", product.matrix.bits, streamed ? "few rows" : "tiled"),
                   {streamed ? Candidate{kRowsVariant, "few rows use each weight"}
                             : Candidate{kTiledVariant, "each tile of the result reuses what it unpacks"}});
    planner.stage().flops = 2 * product.rows * product.matrix.columns * product.matrix.depth;
    if (streamed) return dispatch_rows(planner, product, epilogue);
    Product tiled = as_tiled(product);
    Epilogue aligned = epilogue;
    std::ignore = aligned.align(tiled.result());
    tiled.refine(aligned.space());
    dispatch_tiles(planner, tiled, aligned, {}, {});
  });
}

}  // namespace wgops::kernels
