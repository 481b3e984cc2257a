#include "kernels/matmul/tiling.hpp"

#include <algorithm>
#include <array>

#include "core/shape.hpp"

namespace wgops::kernels {
namespace {

/// WebGPU does not tell how many multiprocessors a GPU has. A smaller one loses little to tiles that are
/// planned for a large one, and a large one would idle under tiles planned for a small one.
constexpr std::int64_t kMultiprocessors = 132;

/// What the estimate counts, in microseconds on an H100. Only their ratios matter on another GPU.
constexpr double kMultiplyAdd = 1 / (128 * 1900.0);  ///< on one multiprocessor
constexpr double kStagingWait = 0.15;                ///< for each tile of terms
constexpr double kGatheringWait = 0.35;              ///< the same where a factor is gathered
/// Staging an element costs as much as so many multiply-adds more if it is gathered, or if it is one of
/// Winograd's points.
constexpr double kGathering = 12;
constexpr double kTransforming = 14;
constexpr double kSecondDispatch = 2.6;
constexpr double kPartialSum = 2e-6;
/// Splitting must gain this much, since a last round that is not full runs faster than the estimate has it.
constexpr double kSplitMargin = 1.06;
/// Starting and storing a tile cost as much as so many terms. Large blocks leave fewer workgroups on a
/// multiprocessor to hide that, and fewer still with the registers of gathered loads.
constexpr std::int64_t kTermsOfOverhead = 24;
constexpr std::int64_t kTermsOfLargeBlocks = 56;
constexpr std::int64_t kTermsOfGatheringBlocks = 96;
/// A multiprocessor that has only so many invocations runs at half its speed.
constexpr double kIdleInvocations = 24;

struct Design {
  Tiling tiling;
  double cost;   ///< of a multiply-add, against the GPU's peak
  bool general;  ///< plain calls keep to these few, so that a new shape seldom needs a new shader
};

/// Each also serves with its rows and columns exchanged. Those of odd widths fit odd counts of filters.
constexpr std::array kDesigns{
    Design{{128, 128, 16, 8, 8, 1, 2}, 1.40, false}, Design{{128, 128, 8, 8, 16, 1, 2}, 1.45, true},
    Design{{96, 128, 8, 8, 16}, 1.62, false},        Design{{80, 128, 8, 8, 16}, 1.7, false},
    Design{{64, 128, 8, 8, 16}, 1.50, false},        Design{{48, 128, 8, 8, 16}, 1.65, false},
    Design{{64, 64, 8, 4, 16}, 1.62, true},          Design{{40, 128, 8, 4, 16}, 1.85, false},
    Design{{32, 128, 8, 4, 16}, 1.8, false},         Design{{24, 128, 8, 4, 16}, 2.05, false},
    Design{{32, 64, 4, 4, 32, 2}, 2.08, false},      Design{{32, 32, 4, 4, 64, 4}, 2.6, true},
    Design{{16, 32, 4, 4, 64, 8}, 3.5, false},       Design{{16, 128, 4, 4, 16}, 2.6, false},
    Design{{8, 128, 4, 4, 16}, 3.4, true},
};

/// For Winograd's four points.
constexpr std::array kPairDesigns{
    Design{{64, 128, 16, 8, 4, 1, 2}, 1.45, false}, Design{{64, 64, 8, 8, 8, 1, 2}, 1.5, true},
    Design{{32, 64, 8, 8, 8}, 1.52, false},         Design{{32, 64, 8, 4, 8}, 1.55, true},
    Design{{16, 64, 8, 4, 8}, 1.55, false},         Design{{8, 128, 8, 4, 8}, 1.7, true},
};

/// For terms of two float16, whose blocks have partial sums too. The more rows a tile has, the less often a
/// weight is unpacked, so these are never turned.
constexpr std::array kHalfDesigns{
    Design{{256, 64, 8, 4, 32}, 1.7, true},
    Design{{128, 128, 8, 4, 32}, 1.78, false},
    Design{{64, 64, 8, 4, 16}, 2.3, true},
    Design{{32, 64, 4, 4, 16}, 3.0, true},
};
/// A word of 2-bit levels holds so many such terms.
constexpr std::int64_t kLeastHalfDepth = 8;

/// Below this many multiply-adds a plain call takes one design and never splits, whatever its sizes.
constexpr std::int64_t kSmallProduct = std::int64_t{1} << 28;
constexpr std::int64_t kSmallProductDepth = 2048;
constexpr Tiling kSmallTiling{32, 32, 4, 4, 64, 4};

double estimate(const ProductSizes& sizes, const Tiling& tiling, double cost) {
  const auto shared = [&](bool gathered, std::int64_t lines) {
    return (gathered ? kGathering : 0) / static_cast<double>(std::max<std::int64_t>(lines, 16));
  };
  cost += sizes.gathers_b ? shared(true, tiling.rows) : shared(sizes.gathers_a, tiling.columns);
  if (tiling.points > 1) cost += kTransforming / static_cast<double>(std::min(tiling.rows, tiling.columns));
  const std::int64_t tiles =
      sizes.batch * ceil_div(sizes.rows, tiling.rows) * ceil_div(sizes.columns, tiling.columns);
  const auto rounds = static_cast<double>(ceil_div(tiles * tiling.splits, kMultiprocessors));
  const std::int64_t depth = tiling.split_depth(sizes.depth);
  std::int64_t overhead = kTermsOfOverhead;
  if ((tiling.block_rows * tiling.block_columns > 32 || tiling.threads() > 256) && tiling.points == 1)
    overhead = sizes.gathers() ? kTermsOfGatheringBlocks : kTermsOfLargeBlocks;
  const double work =
      rounds * static_cast<double>(tiling.rows * tiling.columns * tiling.points * (depth + overhead));
  const double idle = 1 + kIdleInvocations / (rounds * static_cast<double>(tiling.threads()));
  const auto partials = static_cast<double>(sizes.batch * sizes.rows * sizes.columns * tiling.splits);
  return work * cost * idle * kMultiplyAdd +
         (sizes.gathers() ? kGatheringWait : kStagingWait) *
             static_cast<double>(ceil_div(depth, tiling.depth)) +
         (tiling.splits > 1 ? kSecondDispatch + kPartialSum * partials : 0);
}

/// Takes the tunables, and then gives up what the device has no room for.
void adjust(const Planner& planner, bool halves, Tiling& tiling) {
  const std::int64_t least_depth = halves ? kLeastHalfDepth : 4;
  tiling.rows = planner.tunable("TILE_ROWS", tiling.rows);
  tiling.columns = planner.tunable("TILE_COLUMNS", tiling.columns);
  tiling.block_rows = std::min(planner.tunable("BLOCK_ROWS", tiling.block_rows), tiling.rows);
  tiling.block_columns = std::min(planner.tunable("BLOCK_COLUMNS", tiling.block_columns), tiling.columns);
  tiling.depth = std::max(planner.tunable("TILE_DEPTH", tiling.depth), least_depth);
  tiling.slices =
      tiling.points > 1 || halves ? 1 : std::min(planner.tunable("SLICES", tiling.slices), tiling.depth);
  tiling.buffers = planner.tunable("BUFFERS", tiling.buffers);
  tiling.rows = round_down(tiling.rows, tiling.block_rows);
  tiling.columns = round_down(tiling.columns, tiling.block_columns);
  const std::int64_t most = std::max(planner.workgroup_size(512), tiling.points);
  while (tiling.threads() > most || tiling.workgroup_bytes() > planner.limits().max_workgroup_bytes) {
    const bool crowded = tiling.threads() > most;
    if (!crowded && tiling.buffers > 1) {
      tiling.buffers = 1;
    } else if (!crowded && tiling.depth > std::max(least_depth, tiling.least_lines()) * tiling.slices) {
      tiling.depth /= 2;
    } else if (tiling.slices > 1) {
      tiling.slices /= 2;
    } else if (tiling.rows / tiling.block_rows > tiling.columns / tiling.block_columns) {
      tiling.rows = round_down(tiling.rows / 2, tiling.block_rows);
    } else {
      tiling.columns = round_down(tiling.columns / 2, tiling.block_columns);
    }
  }
}

Tiling cheapest(const Planner& planner, const ProductSizes& sizes, std::optional<bool> split) {
  std::optional<Tiling> best;
  const auto weigh = [&](Tiling tiling, double cost) {
    tiling.points = sizes.points;
    // Loads of single elements take so many registers that a deeper tile would halve the invocations in
    // flight.
    if (sizes.gathers() && tiling.block_columns == 8) tiling.depth = std::min<std::int64_t>(tiling.depth, 8);
    adjust(planner, sizes.halves, tiling);
    const std::int64_t least = split == true ? 2 : 1;
    const std::int64_t most =
        split == false ? 1 : std::clamp<std::int64_t>(sizes.depth / (2 * tiling.depth), least, 512);
    for (tiling.splits = least; tiling.splits <= most;
         tiling.splits += std::max<std::int64_t>(tiling.splits / 4, 1)) {
      tiling.microseconds = estimate(sizes, tiling, cost) * (tiling.splits > 1 ? kSplitMargin : 1);
      if (!best || tiling.microseconds < best->microseconds) best = tiling;
    }
  };
  if (split != true && is_small_plain_product(planner, sizes)) {
    split = false;
    weigh(kSmallTiling, 1);
    return *best;
  }
  std::span<const Design> designs = kDesigns;
  if (sizes.points > 1) designs = kPairDesigns;
  if (sizes.halves) designs = kHalfDesigns;
  for (Design design : designs) {
    if (!design.general && !planner.prepared()) continue;
    // The largest blocks leave no registers for loads of single elements.
    if (design.tiling.block_rows > 8 && sizes.points == 1 && sizes.gathers()) continue;
    weigh(design.tiling, design.cost);
    if (design.tiling.rows == design.tiling.columns || sizes.halves) continue;
    std::swap(design.tiling.rows, design.tiling.columns);
    weigh(design.tiling, design.cost);
  }
  return *best;
}

}  // namespace

std::int64_t Tiling::least_lines() const {
  return slices * points == 1 ? 1 : ceil_div(points * owners(), buffers * pitch());
}

std::int64_t Tiling::lines() const { return std::max(depth / slices, least_lines()); }

std::int64_t Tiling::workgroup_bytes() const { return 16 * slices * points * buffers * lines() * pitch(); }

std::int64_t Tiling::traded_sums() const {
  const std::int64_t room = power_at_most(buffers * lines() * pitch() / owners());
  return std::min({block_rows * block_columns / 4, room, std::int64_t{8}});
}

std::int64_t Tiling::split_depth(std::int64_t whole) const {
  return round_up(ceil_div(whole, splits), depth);
}

bool is_small_plain_product(const Planner& planner, const ProductSizes& sizes) {
  return !planner.prepared() && sizes.points == 1 && !sizes.halves && sizes.depth <= kSmallProductDepth &&
         sizes.batch * round_up(sizes.rows, kSmallTiling.rows) *
                 round_up(sizes.columns, kSmallTiling.columns) * sizes.depth <=
             kSmallProduct;
}

Tiling choose_tiling(const Planner& planner, const ProductSizes& sizes, std::optional<bool> split) {
  Tiling tiling = cheapest(planner, sizes, split);
  if (tiling.splits > 1) {
    const std::int64_t room = (planner.binding_bytes() - planner.window_slack()) / 4;
    // With Winograd, a row or a column is a pair of results.
    const std::int64_t results = sizes.batch * sizes.rows * sizes.columns * (sizes.points > 1 ? 2 : 1);
    const std::int64_t most = std::max<std::int64_t>(room / results, 1);
    tiling.splits = std::min(planner.tunable("SUM_SPLITS", tiling.splits), most);
    tiling.splits = ceil_div(sizes.depth, tiling.split_depth(sizes.depth));
  }
  return tiling;
}

}  // namespace wgops::kernels
