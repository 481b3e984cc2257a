#include <algorithm>
#include <bit>

#include "core/shape.hpp"
#include "kernels/dispatch_builder.hpp"
#include "kernels/permute/permutation.hpp"

namespace wgops::kernels {
namespace {

constexpr std::int64_t kMaxWholeAxis = 8;

/// An invocation's block: `across` units along the input's innermost axis, by 16 bytes along the output's.
struct Blocks {
  Permutation outer;      ///< without a common innermost axis, which has become the unit
  std::int64_t unit = 0;  ///< bytes
  std::size_t axis = 0;   ///< the input's innermost; the output's is the last
  std::int64_t across = 0;
  bool whole = false;  ///< `across` is all of a short axis, so the block is one run of the input

  std::int64_t down() const { return 16 / unit; }
};

/// The alignment of a view's rows along `inner`, at every `step` along `stepped`.
std::int64_t row_alignment(const View& view, std::size_t inner, std::size_t stepped, std::int64_t step) {
  Ints terms = view.strides;
  terms[stepped] *= step;
  terms[inner] = view.offset;
  return alignment_of(terms);
}

std::optional<Blocks> find_blocks(const Planner& planner, const Permutation& p) {
  Blocks blocks{p, p.element_bytes()};
  Permutation& outer = blocks.outer;
  if (p.input.strides.back() == blocks.unit && p.output.strides.back() == blocks.unit) {
    blocks.unit *= p.shape.back();
    for (Ints* list : {&outer.shape, &outer.input.strides, &outer.output.strides}) list->pop_back();
  }
  if (16 % blocks.unit != 0 || outer.shape.size() < 2) return {};
  const std::size_t last = outer.shape.size() - 1;
  blocks.axis = outer.input_order()[0];
  if (blocks.axis == last || outer.input.strides[blocks.axis] != blocks.unit ||
      outer.output.strides[last] != blocks.unit || outer.shape[last] % blocks.down() != 0 ||
      row_alignment(outer.output, last, last, 1) < 16) {
    return {};
  }

  const std::int64_t extent = outer.shape[blocks.axis];
  blocks.whole = extent <= kMaxWholeAxis && outer.input.strides[last] == extent * blocks.unit &&
                 row_alignment(outer.input, blocks.axis, last, blocks.down()) == 16;
  if (blocks.whole) {
    blocks.across = extent;
    return blocks;
  }
  const std::int64_t widest =
      alignment_of({row_alignment(outer.input, blocks.axis, last, 1), extent * blocks.unit});
  const std::int64_t wanted = std::max(planner.tunable("READ_BYTES", blocks.unit == 1 ? 8 : 16), blocks.unit);
  if (widest < (planner.prepared() ? std::max<std::int64_t>(4, blocks.unit) : wanted)) return {};
  blocks.across = std::min(widest, wanted) / blocks.unit;
  return blocks;
}

/// The invocations as axes, with strides for: input address, output address, block across, block down.
std::vector<MapAxis> invocation_axes(const Planner& planner, const Blocks& blocks, std::int64_t threads) {
  const Permutation& p = blocks.outer;
  const std::size_t last = p.shape.size() - 1;
  const auto along = [&](std::size_t axis, std::int64_t extent, std::int64_t step) {
    const std::int64_t units = step * (axis == last ? blocks.down() : blocks.across);
    return MapAxis{extent,
                   {units * p.input.strides[axis], units * p.output.strides[axis], axis == last ? 0 : step,
                    axis == last ? step : 0}};
  };
  const std::int64_t across = p.shape[blocks.axis] / blocks.across;
  const std::int64_t down = p.shape[last] / blocks.down();
  // Neighbouring invocations form a patch, so that both their loads and their stores fill cache lines.
  const std::int64_t patches = ceil_div(across, planner.tunable("LANES", 16));
  const std::int64_t lanes = ceil_div(across, patches);
  // Blocks that complete each other's sectors of the output go first, so that no subgroup's end parts them.
  const std::int64_t stack = std::min(planner.tunable("STACK", 4), down);
  const std::int64_t stacks = ceil_div(down, stack);
  std::vector<MapAxis> axes{along(last, stack, 1), along(blocks.axis, lanes, 1)};
  if (planner.tunable("ORDER", 1) == 0) {
    axes.push_back(along(last, stacks, stack));
    axes.push_back(along(blocks.axis, patches, lanes));
  } else {
    const std::int64_t depth = std::clamp<std::int64_t>(threads / lanes / stack, 1, stacks);
    axes.push_back(along(last, depth, stack));
    axes.push_back(along(blocks.axis, patches, lanes));
    axes.push_back(along(last, ceil_div(stacks, depth), depth * stack));
  }
  for (const std::size_t axis : p.input_order()) {
    if (axis == blocks.axis || axis == last) continue;
    axes.push_back({p.shape[axis], {p.input.strides[axis], p.output.strides[axis], 0, 0}});
  }
  return axes;
}

}  // namespace

std::int64_t block_read_bytes(const Planner& planner, const Permutation& permutation) {
  const std::optional<Blocks> blocks = find_blocks(planner, permutation);
  if (!blocks) return 0;
  return blocks->whole ? 16 : blocks->across * blocks->unit;
}

void emit_blocks(Planner& planner, const Permutation& permutation) {
  const Blocks blocks = find_blocks(planner, permutation).value();
  const Permutation& p = blocks.outer;
  const std::int64_t row_bytes = blocks.across * blocks.unit;
  const std::int64_t reads = blocks.whole ? 1 : blocks.down();
  const std::int64_t read_bytes = row_bytes * blocks.down() / reads;

  DispatchBuilder builder(planner, "permute/blocks.wgsl", p.output.slot, planner.bakes());
  const std::int64_t input_origin =
      declare_fused(builder, p, std::min<std::int64_t>(read_bytes, 16), 16)
          ? 0
          : builder.reader("input", p.input, reach(permutation.input, permutation.shape), read_bytes,
                           alignment_of({read_bytes}));
  const std::int64_t output_origin =
      builder.bind("output", p.output.slot, reach(permutation.output, permutation.shape), "vec4u");

  std::vector<ByteSource> picks;
  for (std::int64_t column = 0; column < blocks.across; ++column) {
    for (std::int64_t byte = 0; byte < 16; ++byte) {
      const std::int64_t from = byte / blocks.unit * row_bytes + column * blocks.unit + byte % blocks.unit;
      picks.push_back({from / read_bytes, from % read_bytes});
    }
  }
  builder.shuffle("transposed", reads, read_bytes / 4, picks);

  const std::int64_t threads = planner.workgroup_size(256);
  const std::vector<MapAxis> axes = invocation_axes(planner, blocks, threads);
  std::int64_t invocations = 1;
  for (const MapAxis& axis : axes) invocations *= axis.extent;
  builder.index_map("locate", {p.input.offset - input_origin, p.output.offset - output_origin, 0, 0}, axes,
                    Dividend::any);
  builder.parameter("first_vector", (p.output.offset - output_origin) / 16);
  builder.parameter("invocations", invocations);
  builder.parameter("blocks", {p.shape[blocks.axis] / blocks.across, p.shape.back() / blocks.down()});
  builder.parameter("input_pitch", p.input.strides.back());
  builder.parameter("output_pitch", p.output.strides[blocks.axis] / 16);
  builder.set({{"reads", reads}, {"read_words", read_bytes / 4}, {"writes", blocks.across}});
  builder.finish(ceil_div(invocations, threads), threads);
}

}  // namespace wgops::kernels
