#include "kernels/matmul/tiling.hpp"

#include <algorithm>
#include <array>

#include "core/shape.hpp"

namespace wgops::kernels {
namespace {

/// WebGPU does not tell how many multiprocessors a GPU has. A smaller one loses little to tiles that are
/// planned for a large one, and a large one would idle under tiles planned for a small one.
constexpr std::int64_t kMultiprocessors = 128;

struct Design {
  Tiling tiling;
  double cost;  ///< of a multiply-add, against the best tile's
};

constexpr std::array kDesigns{
    Design{{128, 128, 8, 8, 8}, 1.0}, Design{{128, 64, 8, 8, 8}, 1.08},   Design{{64, 128, 8, 8, 8}, 1.08},
    Design{{64, 64, 8, 4, 16}, 1.3},  Design{{32, 32, 4, 4, 64, 4}, 2.0}, Design{{8, 128, 4, 4, 16}, 2.5},
    Design{{128, 8, 4, 4, 16}, 2.5},
};

std::int64_t count_tiles(const ProductSizes& sizes, const Tiling& tiling) {
  return sizes.batch * ceil_div(sizes.rows, tiling.rows) * ceil_div(sizes.columns, tiling.columns);
}

std::int64_t splits_for(const ProductSizes& sizes, const Tiling& tiling) {
  const std::int64_t threads = count_tiles(sizes, tiling) * tiling.threads();
  return std::max<std::int64_t>(
      std::min(kMultiprocessors * 512 / threads, sizes.depth / (128 * tiling.slices)), 1);
}

/// In the time of one multiply-add on one multiprocessor.
double estimate(const ProductSizes& sizes, const Design& design) {
  const Tiling& tiling = design.tiling;
  const std::int64_t rounds = ceil_div(count_tiles(sizes, tiling) * tiling.splits, kMultiprocessors);
  const double idle = std::max(1.0, 256.0 / static_cast<double>(rounds * tiling.threads()));
  const auto work =
      static_cast<double>(rounds * tiling.rows * tiling.columns * (tiling.split_depth(sizes.depth) + 16));
  const auto results = static_cast<double>(sizes.batch * sizes.rows * sizes.columns * tiling.splits);
  return work * design.cost * idle + (tiling.splits > 1 ? 5e5 + 0.4 * results : 0);
}

/// Takes the tunables, and then gives up what the device has no room for.
void adjust(const Planner& planner, Tiling& tiling) {
  tiling.rows = planner.tunable("TILE_ROWS", tiling.rows);
  tiling.columns = planner.tunable("TILE_COLUMNS", tiling.columns);
  tiling.block_rows = std::min(planner.tunable("BLOCK_ROWS", tiling.block_rows), tiling.rows);
  tiling.block_columns = std::min(planner.tunable("BLOCK_COLUMNS", tiling.block_columns), tiling.columns);
  tiling.depth = planner.tunable("TILE_DEPTH", tiling.depth);
  tiling.slices = std::min(planner.tunable("SLICES", tiling.slices), tiling.depth);
  tiling.buffers = planner.tunable("BUFFERS", tiling.buffers);
  const std::int64_t most = planner.workgroup_size(512);
  while (tiling.threads() > most || tiling.workgroup_bytes() > planner.limits().max_workgroup_bytes) {
    const bool crowded = tiling.threads() > most;
    if (!crowded && tiling.buffers > 1) {
      tiling.buffers = 1;
    } else if (!crowded && tiling.depth > 4 * tiling.slices) {
      tiling.depth /= 2;
    } else if (tiling.slices > 1) {
      tiling.slices /= 2;
    } else if (tiling.rows / tiling.block_rows > tiling.columns / tiling.block_columns) {
      tiling.rows /= 2;
    } else {
      tiling.columns /= 2;
    }
  }
}

}  // namespace

std::int64_t Tiling::workgroup_bytes() const {
  // Each line of a staged tile has one vector of padding, against bank conflicts.
  const std::int64_t staged = buffers * depth * ((rows + columns) * 4 + 32);
  return std::max(staged, (slices - 1) * rows * columns * 4);
}

std::int64_t Tiling::split_depth(std::int64_t whole) const {
  return round_up(ceil_div(whole, splits), depth);
}

Tiling choose_tiling(const Planner& planner, const ProductSizes& sizes, std::optional<bool> split) {
  std::vector<Design> designs;
  for (Design design : kDesigns) {
    if (split != true) designs.push_back(design);
    design.tiling.splits = std::max<std::int64_t>(splits_for(sizes, design.tiling), 2);
    if (split != false) designs.push_back(design);
  }
  Tiling tiling = std::ranges::min(designs, {}, [&](const Design& d) { return estimate(sizes, d); }).tiling;
  if (!split) return tiling;
  adjust(planner, tiling);
  if (*split) {
    const std::int64_t room = (planner.binding_bytes() - planner.window_slack()) / 4;
    const std::int64_t most = std::max<std::int64_t>(room / (sizes.batch * sizes.rows * sizes.columns), 1);
    tiling.splits = std::min(planner.tunable("SPLITS", tiling.splits), most);
    tiling.splits = ceil_div(sizes.depth, tiling.split_depth(sizes.depth));
  }
  return tiling;
}

}  // namespace wgops::kernels
