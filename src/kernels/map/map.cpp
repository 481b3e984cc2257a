#include "kernels/map/map.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/flat_output.hpp"
#include "kernels/map/function.hpp"
#include "kernels/map/sources.hpp"
#include "kernels/map/table.hpp"

namespace wgops::kernels {
namespace {

/// What a cache can be trusted to hold while the output streams through it.
constexpr std::int64_t kCachedBytes = 4 << 20;
/// Of one operand, for one invocation. With more, neighbouring invocations' loads lie too far apart.
constexpr std::int64_t kMaxReadBytes = 32;

/// WGSL has no 64-bit type, so 8-byte elements that only move do so as a new innermost axis of two words.
Expression in_words(Expression expression) {
  const auto is_coordinate = [](const Leaf& leaf) { return leaf.kind == Leaf::Kind::coordinate; };
  if (expression.element_bytes() < 8 || !expression.moves_bits() ||
      std::ranges::any_of(expression.leaves, is_coordinate)) {
    return expression;
  }
  expression.insert_axis(expression.space.size(), 2);
  for (Leaf& leaf : expression.leaves) {
    if (dtype_size(leaf.dtype) < 8) continue;
    leaf.dtype = DType::uint32;
    leaf.axes.back().stride = 4;
  }
  for (Step& step : expression.steps) {
    if (dtype_size(step.dtype) == 8) step.dtype = DType::uint32;
  }
  expression.simplify();
  return expression;
}

/// The broadcast axis that would cost the most reads from memory, were the output walked in order.
Repeats distant_repeats(const Expression& expression) {
  const Shape& space = expression.space;
  const Ints strides = dense_byte_strides(space, expression.dtype());
  Repeats best;
  std::int64_t most_bytes = 0;
  for (std::size_t axis = 0; axis < space.size() && strides[axis] >= kCachedBytes; ++axis) {
    Shape inner = space;
    std::fill_n(inner.begin(), axis + 1, 1);
    std::int64_t shared_bytes = 0;
    for (const Leaf& leaf : expression.leaves) {
      const ByteRange range = reach(leaf.view(), inner);
      if (leaf.plain(space) && leaf.axes[axis].stride == 0) shared_bytes += range.end - range.begin;
    }
    const std::int64_t rereads = volume(space) / volume(inner) / space[axis] * (space[axis] - 1);
    if (shared_bytes < kCachedBytes / 2 || shared_bytes * rereads <= most_bytes) continue;
    most_bytes = shared_bytes * rereads;
    best = {space[axis], strides[axis]};
  }
  return best;
}

/// 16 bytes, or fewer where the output is much narrower than a large operand.
std::int64_t chunk_bytes(const Planner& planner, const Expression& expression) {
  const std::int64_t size = expression.element_bytes();
  std::int64_t widest = size;
  for (const Leaf& leaf : expression.leaves) {
    if (leaf.footprint() >= volume(expression.space)) widest = std::max(widest, leaf.view().element_bytes());
    // An index for each element is read too.
    if (leaf.lookup && leaf.axes.back().index_stride != 0 && expression.space.back() >= 16)
      widest = std::max<std::int64_t>(widest, 8);
  }
  return std::max(planner.tunable("CHUNK_BYTES", std::min<std::int64_t>(kMaxReadBytes * size / widest, 16)),
                  size);
}

void emit_piece(Planner& planner, const Expression& expression, const View& output, const FlatPiece& piece) {
  const auto in_place = [&](const Leaf& leaf) {
    return leaf.kind == Leaf::Kind::load && leaf.slot == output.slot;
  };
  if (piece.aligned && piece.chunk_bytes >= 4 * output.element_bytes() &&
      std::ranges::none_of(expression.leaves, in_place) && pays_to_tabulate(expression))
    return emit_tabulated(planner, expression, output, piece);
  DispatchBuilder builder(planner, "map/map.wgsl", output.slot, piece.aligned && planner.bakes());
  const Chunks chunks{piece.chunk_bytes / output.element_bytes(), piece.first, piece.aligned};
  builder.set({{"body", declare_function(builder, "compute", expression, chunks)}});
  finish_flat(builder, output, piece, piece.aligned ? planner.tunable("CHUNKS", 1) : 1,
              piece.aligned ? distant_repeats(expression) : Repeats{});
}

std::string kind_of(const Expression& expression, bool small) {
  const std::int64_t row_bytes = expression.space.back() * expression.element_bytes();
  std::string_view rows = row_bytes % 16 == 0 ? "aligned rows" : "odd rows";
  if (row_bytes < 16) rows = "short rows";
  if (expression.space.size() == 1) rows = "flat";
  return fmt::format("map, {} {}, {}-byte, {}", expression.moves_bits() ? "moving" : "computing on",
                     std::ranges::count(expression.leaves, Leaf::Kind::load, &Leaf::kind),
                     expression.element_bytes(), small ? "small" : rows);
}

}  // namespace

bool addressable(const Planner& planner, const Expression& expression) {
  return Sources(planner, expression.leaves).fit() &&
         std::ranges::all_of(expression.leaves, [](const Leaf& leaf) {
           return leaf.kind != Leaf::Kind::coordinate ||
                  leaf.range().end - leaf.range().begin < std::int64_t{1} << 31;
         });
}

void plan_map(Planner& planner, const Expression& expression, const View& output) {
  Expression simple = expression;
  simple.simplify();
  const bool small = volume(simple.space) * simple.element_bytes() < kSmallOutputBytes;
  std::vector<Candidate> candidates{
      {"map_runs", "the output is large enough for whole vectors to pay"},
      {"map_gather", "the output is small, and this shader serves every shape"}};
  if (small) std::ranges::reverse(candidates);
  emit_map(planner, planner.choose(kind_of(in_words(simple), small), candidates), simple, output);
}

void emit_map(Planner& planner, std::string_view variant, const Expression& expression, const View& output) {
  Expression whole = expression;
  whole.simplify();
  const View dense{output.slot, whole.dtype(), output.offset, dense_byte_strides(whole.space, whole.dtype())};
  const auto fits = [&](const Box& box) {
    return planner.fits(dense.slot, reach(shifted(dense, box.start), box.shape)) &&
           addressable(planner, whole.part(box));
  };
  for_each_flat_box(whole.space, fits, [&](const Box& box) {
    const Expression part = in_words(whole.part(box));
    const View written{dense.slot, part.dtype(), shifted(dense, box.start).offset};
    const std::int64_t bytes = variant == "map_runs" ? chunk_bytes(planner, part) : 0;
    for (const FlatPiece& piece : flat_pieces(planner, written, volume(part.space), bytes))
      emit_piece(planner, part, written, piece);
  });
}

std::int64_t copy_to_scratch(Planner& planner, Slot slot, ByteRange range) {
  const std::int64_t begin = round_down(range.begin, 4);
  const Shape words{ceil_div(range.end - begin, 4)};
  const View copy = planner.allocate(words, DType::uint32);
  emit_map(planner, "map_runs", load({slot, DType::uint32, begin, {4}}, words), copy);
  return copy.offset - begin;
}

}  // namespace wgops::kernels
