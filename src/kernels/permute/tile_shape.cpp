#include "kernels/permute/tile_shape.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/shape.hpp"

namespace wgops::kernels {
namespace {

constexpr std::int64_t kBanks = 32;

/// The axes of `order` along which `view` is contiguous, up to the first that the tile does not hold whole.
std::vector<std::size_t> run_axes(const Permutation& p, const View& view,
                                  const std::vector<std::size_t>& order, const Shape& extents) {
  std::vector<std::size_t> axes;
  std::int64_t bytes = p.element_bytes();
  for (const std::size_t axis : order) {
    if (view.strides[axis] != bytes) break;
    axes.push_back(axis);
    if (extents[axis] < p.shape[axis]) break;
    bytes *= p.shape[axis];
  }
  return axes;
}

/// The axis that lengthens a side's run, if there is one.
std::optional<std::size_t> growing_axis(const TileSide& side, const Permutation& p, const Shape& extents) {
  if (side.run_axes.empty() || extents[side.run_axes.back()] == p.shape[side.run_axes.back()]) return {};
  return side.run_axes.back();
}

/// `lengths` are the extents of what this side reads or writes.
void measure(TileSide& side, const TileSide& other, const Permutation& p, const View& view,
             const Shape& lengths, const Shape& steps) {
  side.run_bytes = p.element_bytes();
  for (const std::size_t axis : side.run_axes) side.run_bytes *= lengths[axis];
  side.rows = 1;
  side.row_axes.clear();
  for (const std::size_t axis : other.run_axes) {
    if (std::ranges::count(side.run_axes, axis) > 0 || lengths[axis] == 1) continue;
    side.row_axes.push_back(axis);
    side.rows *= lengths[axis];
  }
  Ints starts{4, view.offset};
  std::int64_t whole_run = p.element_bytes();
  for (std::size_t axis = 0; axis < steps.size(); ++axis) {
    const bool in_run = std::ranges::count(side.run_axes, axis) > 0;
    if (in_run) whole_run *= p.shape[axis];
    if (!in_run || steps[axis] < p.shape[axis])
      starts.push_back(view.strides[axis] * (in_run ? steps[axis] : 1));
  }
  const std::int64_t alignment = alignment_of(starts);
  side.ragged = alignment < 4 || whole_run % 4 != 0;
  side.whole_sectors = std::all_of(starts.begin() + 1, starts.end(),
                                   [](std::int64_t start) { return start % kSectorBytes == 0; });
  side.run_words = ceil_div(side.run_bytes + 4 - alignment, 4);
}

/// Stages the input's rows one after another, with `padding` words after each of the first two row axes.
void lay_out(TileShape& tile, const Permutation& p, std::array<std::int64_t, 2> padding) {
  tile.staged_strides = p.input.strides;
  std::int64_t bytes = 4 * tile.input.run_words;
  for (std::size_t level = 0; level < tile.input.row_axes.size(); ++level) {
    const std::size_t axis = tile.input.row_axes[level];
    const std::int64_t padded = bytes + (level < padding.size() ? 4 * padding.at(level) : 0);
    tile.staged_strides[axis] = padded + ((p.input.strides[axis] - padded) & 3);
    bytes = tile.staged_strides[axis] * tile.extents[axis];
  }
  tile.staged_bytes = round_up(bytes, 4) + 4;
}

TileShape describe(const Permutation& p, const Shape& steps) {
  TileShape tile{steps,
                 steps,
                 {run_axes(p, p.input, p.input_order(), steps)},
                 {run_axes(p, p.output, p.output_order(), steps)}};
  measure(tile.output, tile.input, p, p.output, steps, steps);
  if (const auto cut = growing_axis(tile.output, p, steps); cut && tile.output.ragged) {
    tile.extents[*cut] += ceil_div(4 - p.element_bytes(), p.output.strides[*cut]);
  }
  measure(tile.input, tile.output, p, p.input, tile.extents, steps);
  lay_out(tile, p, {0, 0});
  return tile;
}

std::int64_t staged_offset(const TileShape& tile, const std::vector<std::size_t>& axes, std::int64_t index) {
  std::int64_t offset = 0;
  for (const std::size_t axis : axes) {
    offset += index % tile.extents[axis] * tile.staged_strides[axis];
    index /= tile.extents[axis];
  }
  return offset;
}

/// The turns that a few groups of 32 invocations take at the memory banks when they gather output words.
std::int64_t bank_turns(const TileShape& tile, std::int64_t size) {
  std::int64_t turns = 0;
  for (std::int64_t group = 0; group < 3; ++group) {
    std::array<std::int64_t, kBanks> words{};
    for (std::int64_t lane = 0; lane < kBanks; ++lane) {
      const std::int64_t item = group * kBanks + lane;
      words.at(lane) = (staged_offset(tile, tile.output.row_axes, item / tile.output.run_words) +
                        staged_offset(tile, tile.output.run_axes, item % tile.output.run_words * 4 / size)) /
                       4;
    }
    std::ranges::sort(words);
    std::array<std::int64_t, kBanks> demand{};
    std::for_each(words.begin(), std::unique(words.begin(), words.end()),
                  [&](std::int64_t word) { ++demand.at(word % kBanks); });
    turns += std::ranges::max(demand);
  }
  return turns;
}

void pad_for_banks(TileShape& tile, const Permutation& p, std::int64_t most_bytes) {
  std::array<std::int64_t, 2> best{0, 0};
  std::int64_t fewest = bank_turns(tile, p.element_bytes());
  for (std::size_t level = 0; level < std::min(best.size(), tile.input.row_axes.size()); ++level) {
    std::array trial = best;
    for (trial.at(level) = 1; trial.at(level) < kBanks; ++trial.at(level)) {
      lay_out(tile, p, trial);
      if (tile.staged_bytes > most_bytes) break;
      const std::int64_t turns = bank_turns(tile, p.element_bytes());
      if (turns >= fewest) continue;
      fewest = turns;
      best = trial;
    }
  }
  lay_out(tile, p, best);
}

/// Room for the tile with a word of padding a row.
bool has_room(const TileShape& tile, std::int64_t most_bytes) {
  return tile.staged_bytes + 4 * tile.input.rows <= most_bytes;
}

/// Lengthens one side's run, axis by axis, as far as `most_words` and the memory allow.
void grow(TileShape& tile, TileSide TileShape::* side, const Permutation& p, std::int64_t most_words,
          std::int64_t most_bytes) {
  while (const std::optional<std::size_t> axis = growing_axis(tile.*side, p, tile.steps)) {
    Shape steps = tile.steps;
    const std::int64_t stride = (side == &TileShape::input ? p.input : p.output).strides[*axis];
    std::int64_t good = steps[*axis];
    std::int64_t bad = std::min(p.shape[*axis], 4 * most_words / stride) + 1;
    for (steps[*axis] = bad - 1; bad - good > 1; steps[*axis] = (good + bad) / 2) {
      const TileShape trial = describe(p, steps);
      (has_room(trial, most_bytes) && (trial.*side).run_words <= most_words ? good : bad) = steps[*axis];
    }
    steps[*axis] = good;
    tile = describe(p, steps);
    if (good < p.shape[*axis]) return;
  }
}

/// Shrinks a cut axis until the last tile is about as full as the others, and so that cuts fall on sectors,
/// or at least on words, where that costs little.
void even_out(TileShape& tile, TileSide TileShape::* side, const Permutation& p, std::int64_t most_bytes) {
  const std::optional<std::size_t> axis = growing_axis(tile.*side, p, tile.steps);
  if (!axis) return;
  const std::int64_t stride = (side == &TileShape::input ? p.input : p.output).strides[*axis];
  const std::int64_t longest = tile.steps[*axis];
  for (const std::int64_t bytes : {kSectorBytes, std::int64_t{4}, std::int64_t{1}}) {
    const std::int64_t multiple = bytes / std::gcd(bytes, stride);
    const std::int64_t step = round_down(longest, multiple);
    if (8 * step < 7 * longest) continue;
    Shape steps = tile.steps;
    steps[*axis] = round_up(ceil_div(p.shape[*axis], ceil_div(p.shape[*axis], step)), multiple);
    if (TileShape even = describe(p, steps); has_room(even, most_bytes)) tile = std::move(even);
    return;
  }
}

/// Roughly the time of the whole permutation, in bytes of memory traffic.
double estimate(const TileShape& tile, const Permutation& p, std::int64_t threads) {
  std::int64_t tiles = 1;
  for (std::size_t axis = 0; axis < p.shape.size(); ++axis)
    tiles *= ceil_div(p.shape[axis], tile.steps[axis]);
  const auto work = [&](const TileSide& side, std::int64_t per_word) {
    return side.passes(threads) * threads * (side.sets(threads) > 0 ? per_word : per_word + 2);
  };
  // A run costs part of a cache line more than its bytes, and a word that two runs share costs atomics.
  const bool shares_words = tile.output.ragged && tile.extents == tile.steps;
  const std::int64_t output_run = (tile.output.whole_sectors ? 32 : 96) + 24 * p.element_bytes();
  const std::int64_t runs = 32 * tile.input.rows + (shares_words ? 256 : output_run) * tile.output.rows;
  return static_cast<double>(tiles) * static_cast<double>(8 * threads + runs + work(tile.input, 3) +
                                                          work(tile.output, 2 + 4 / p.element_bytes()));
}

}  // namespace

std::int64_t TileSide::sets(std::int64_t threads) const {
  const std::int64_t count = threads / run_words;
  return 8 * count * run_words >= 7 * threads ? count : 0;
}

std::int64_t TileSide::passes(std::int64_t threads) const {
  return sets(threads) > 0 ? ceil_div(rows, sets(threads)) : ceil_div(rows * run_words, threads);
}

TileShape shape_tile(const Permutation& p, std::int64_t most_bytes, std::int64_t threads,
                     std::int64_t output_words) {
  const std::int64_t any = most_bytes / 4;
  const TileShape point = describe(p, Shape(p.shape.size(), 1));
  TileShape best = point;
  best.cost = estimate(best, p, threads);
  const auto consider = [&](TileShape tile) {
    even_out(tile, &TileShape::output, p, most_bytes);
    even_out(tile, &TileShape::input, p, most_bytes);
    tile.cost = estimate(tile, p, threads);
    if (tile.cost < best.cost) best = std::move(tile);
  };
  for (const std::int64_t words : output_words > 0 ? Ints{output_words} : Ints{16, 32, 64, 128, 256}) {
    TileShape tile = point;
    grow(tile, &TileShape::output, p, words, most_bytes);
    TileShape filled = tile;
    grow(filled, &TileShape::input, p, any, most_bytes);
    consider(filled);
    // With input rows that divide the workgroup, and what room that leaves given to the output.
    grow(tile, &TileShape::input, p, power_at_most(filled.input.run_words), most_bytes);
    consider(tile);
    if (output_words > 0) break;
    grow(tile, &TileShape::output, p, any, most_bytes);
    consider(tile);
  }
  pad_for_banks(best, p, most_bytes);
  return best;
}

}  // namespace wgops::kernels
