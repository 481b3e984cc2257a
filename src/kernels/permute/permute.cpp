#include "kernels/permute/permute.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/map/map.hpp"
#include "kernels/permute/permutation.hpp"

namespace wgops::kernels {
namespace {

/// From this length on, the half sectors at a row's ends matter little.
constexpr std::int64_t kRaggedRowBytes = 512;

bool fits(const Planner& planner, const View& view, const Shape& shape) {
  return planner.fits(view.slot, reach(view, shape));
}

/// Cuts the box along the axis that reaches furthest, at a seam or else in half, until both sides fit a
/// binding.
void emit_boxes(Planner& planner, const Permutation& box, bool blocks) {
  const bool input_fits = fits(planner, box.input, box.shape);
  if (input_fits && fits(planner, box.output, box.shape)) {
    const Permutation simple = make_permutation(box.shape, box.input, box.output);
    if (blocks && block_read_bytes(planner, simple) > 0) {
      emit_blocks(planner, simple);
    } else {
      emit_tiles(planner, simple);
    }
    return;
  }
  const View& side = input_fits ? box.output : box.input;
  const Ints& strides = side.strides;
  const std::size_t axis = std::ranges::max(box.output_order(), {},
                                            [&](std::size_t a) { return (box.shape[a] - 1) * strides[a]; });
  const std::int64_t half = box.shape[axis] / 2;
  Ints start(box.shape.size(), 0);
  start[axis] = half > 64 ? round_up(half, 64) : half;
  if (const std::optional<std::int64_t> seam = planner.seam(side.slot, reach(side, box.shape))) {
    start[axis] = std::clamp<std::int64_t>((*seam - side.offset) / strides[axis], 1, box.shape[axis] - 1);
  }

  Permutation part = box;
  part.shape[axis] = start[axis];
  emit_boxes(planner, part, blocks);
  part = {box.shape, shifted(box.input, start), shifted(box.output, start)};
  part.shape[axis] -= start[axis];
  emit_boxes(planner, part, blocks);
}

/// Blocks write neighbouring rows of the output far apart in time, so rows must not share sectors.
bool writes_whole_sectors(const Permutation& p) {
  const std::vector<std::size_t> order = p.input_order();
  const std::size_t last = p.shape.size() - 1;
  const std::size_t across = order[0] == last ? order[1] : order[0];
  const std::size_t down = order[0] == last ? last - 1 : last;
  const std::int64_t row_bytes = p.shape[down] * p.output.strides[down];
  return p.output.offset % kSectorBytes == 0 && p.output.strides[across] % kSectorBytes == 0 &&
         (row_bytes % kSectorBytes == 0 || row_bytes >= kRaggedRowBytes);
}

std::string kind_of(const Permutation& p, bool small, bool aligned) {
  const std::size_t read = p.input_order()[0];
  const std::size_t written = p.output_order()[0];
  const auto length = [&](std::size_t axis) {
    const std::int64_t bytes = p.shape[axis] * p.element_bytes();
    if (bytes >= kLongRunBytes) return "long";
    return bytes <= 16 ? "short" : "medium";
  };
  const std::string axes = read == written
                               ? fmt::format("{} inner axis kept", length(read))
                               : fmt::format("{} to {} inner axis", length(read), length(written));
  return fmt::format("permute, {}-byte, {}, {}", p.element_bytes(), small ? "small" : axes,
                     aligned ? "aligned" : "odd");
}

}  // namespace

void plan_permute(Planner& planner, const Expression& expression, const Crossing& crossing, View output) {
  output.strides = dense_byte_strides(expression.space, output.dtype);
  Permutation p = make_permutation(expression.space, crossing.input, output);
  const bool fused = crossing.maps.before || crossing.maps.after;
  if (fused) p.fused = &crossing.maps;
  const bool small = volume(p.shape) * p.element_bytes() < kSmallOutputBytes;
  const std::int64_t block_bytes = block_read_bytes(planner, p);
  const bool aligned = block_bytes > 0;
  // A map's boxes are whole rows of the output, and a row may draw on all of the input.
  const bool mappable = fused || fits(planner, p.input, p.shape) || p.shape.size() == 1;

  std::vector<Candidate> candidates{{"permute_tile", "neither order is contiguous on both sides"}};
  if (aligned) {
    const bool pays = block_bytes >= 4 * p.element_bytes() && writes_whole_sectors(p);
    candidates.insert(pays ? candidates.begin() : candidates.end(),
                      {"permute_blocks", "the innermost axis changes, and both sides are aligned"});
  }
  if (mappable) {
    const bool in_runs = reads_in_runs(p);
    candidates.insert(in_runs ? candidates.begin() : candidates.end(),
                      {"map_runs", "the output's order reads the input in long runs"});
    candidates.insert(small ? candidates.begin() : candidates.end(),
                      {"map_gather", "the output is small, and this shader serves every shape"});
  }
  const std::string_view variant =
      planner.choose(kind_of(p, small, aligned) + (fused ? ", fused" : ""), candidates);
  if (variant.starts_with("map")) {
    emit_map(planner, variant, fused ? expression : load(p.input, p.shape), output);
  } else if (fused) {
    (variant == "permute_blocks" ? emit_blocks : emit_tiles)(planner, p);
  } else {
    emit_boxes(planner, p, variant == "permute_blocks");
  }
}

}  // namespace wgops::kernels
