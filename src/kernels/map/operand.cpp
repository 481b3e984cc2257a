#include "kernels/map/operand.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <optional>

#include "core/fail.hpp"
#include "core/shape.hpp"

namespace wgops::kernels {
namespace {

/// An unprepared call keeps longer extents out of its shader key.
constexpr std::int64_t kMaxUnpreparedPeriod = 4;
constexpr std::int64_t kMaxStreamBytes = 64;

struct Axis {
  std::int64_t extent;
  std::int64_t stride;
};

/// The view's own axes, innermost first. It may merge axes that other operands keep apart.
std::vector<Axis> own_axes(View view, Shape shape) {
  simplify(shape, std::span(&view, 1));
  std::vector<Axis> axes;
  for (std::size_t axis = shape.size(); axis-- > 0;) axes.push_back({shape[axis], view.strides[axis]});
  return axes;
}

std::vector<MapAxis> map_axes(std::span<const Axis> axes) {
  std::vector<MapAxis> result;
  for (const Axis& axis : axes) result.push_back({axis.extent, {axis.stride}});
  return result;
}

/// A chunk's elements, seen as consecutive blocks along a row. A block is the innermost axes that are
/// together shorter than a chunk, and may be one element; the row is the next axis. So a chunk touches two
/// rows at most.
struct Runs {
  std::int64_t period = 1;  ///< elements in a block
  Axis row = {1, 0};
  std::vector<Axis> outer;
  bool phased = false;    ///< a chunk may start inside a block
  bool crossing = false;  ///< a chunk may run on into the next row

  /// Elements near each other are read together, as a stream. These are the streams' offsets.
  Ints streams{0};
  std::int64_t stream_bytes = 0;
  std::vector<ByteSource> picks;  ///< the blocks' bytes, in order
};

/// Fills in the streams and picks for a chunk that covers `axes`.
void trace_streams(Runs& runs, const std::vector<Axis>& axes, std::int64_t size, std::int64_t elements) {
  std::vector<std::size_t> by_stride(axes.size());
  std::iota(by_stride.begin(), by_stride.end(), 0);
  std::ranges::stable_sort(by_stride, {}, [&](std::size_t axis) { return std::abs(axes[axis].stride); });

  std::vector<ByteSource> steps(axes.size());
  runs.stream_bytes = size;
  for (const std::size_t axis : by_stride) {
    const auto [extent, stride] = axes[axis];
    const std::int64_t joined = runs.stream_bytes + (extent - 1) * stride;
    if (stride >= 0 && stride <= 2 * runs.stream_bytes && joined <= kMaxStreamBytes) {
      steps[axis].byte = stride;
      runs.stream_bytes = joined;
      continue;
    }
    const std::int64_t known = std::ssize(runs.streams);
    steps[axis].source = known;
    for (std::int64_t i = known; i < known * extent; ++i)
      runs.streams.push_back(runs.streams[i - known] + stride);
  }

  for (std::int64_t element = 0; element < elements; ++element) {
    ByteSource from;
    std::int64_t rest = element;
    for (std::size_t axis = 0; axis < axes.size(); rest /= axes[axis++].extent) {
      from.source += rest % axes[axis].extent * steps[axis].source;
      from.byte += rest % axes[axis].extent * steps[axis].byte;
    }
    for (std::int64_t byte = 0; byte < size; ++byte) runs.picks.push_back({from.source, from.byte + byte});
  }
}

std::optional<Runs> find_runs(const std::vector<Axis>& axes, std::int64_t size, std::int64_t lanes,
                              std::int64_t first, bool baked) {
  Runs runs;
  auto row = axes.begin();
  while (row + 1 != axes.end() && runs.period * row->extent < lanes) runs.period *= (row++)->extent;
  if (!baked && runs.period > kMaxUnpreparedPeriod) return {};
  runs.row = *row;
  runs.outer.assign(row + 1, axes.end());
  runs.phased = lanes % runs.period != 0 || first % runs.period != 0;
  runs.crossing = !runs.outer.empty() && (runs.period * row->extent % lanes != 0 || first % lanes != 0);

  const std::int64_t elements = lanes + (runs.phased ? runs.period - 1 : 0);
  std::vector<Axis> covered(axes.begin(), row);
  covered.push_back({ceil_div(elements, runs.period), row->stride});
  trace_streams(runs, covered, size, elements);
  if (std::ssize(runs.streams) >= lanes) return {};
  return runs;
}

/// What every stream's address is a multiple of.
std::int64_t stream_alignment(const Runs& runs, std::int64_t offset, std::int64_t lanes, std::int64_t first) {
  Ints terms = runs.streams;
  for (const Axis& axis : runs.outer) terms.push_back(axis.stride);
  terms.push_back(runs.row.stride * (runs.phased ? 1 : lanes / runs.period));
  terms.push_back(offset + first / runs.period * runs.row.stride);
  if (!runs.outer.empty()) terms.push_back(runs.row.extent * runs.row.stride);
  return alignment_of(terms);
}

Key declare_runs(DispatchBuilder& builder, const std::string& name, const View& view, ByteRange range,
                 const Runs& runs, std::int64_t lanes, std::int64_t first) {
  const std::int64_t size = view.element_bytes();
  const std::int64_t origin =
      builder.reader(name, view, range, runs.stream_bytes, stream_alignment(runs, view.offset, lanes, first));
  builder.index_map(name + "_row", {view.offset - origin}, map_axes(runs.outer), Dividend::any);
  builder.parameter(name + "_stride", runs.row.stride);
  if (!runs.outer.empty()) builder.divisor(name + "_blocks", runs.row.extent, Dividend::any);
  for (std::size_t i = 1; i < runs.streams.size(); ++i) {
    builder.parameter(fmt::format("{}_stream{}", name, i), runs.streams[i]);
  }
  builder.shuffle(name + "_arrange", std::ssize(runs.streams), ceil_div(runs.stream_bytes, 4), runs.picks);

  Ints word_skips;
  const auto most_words = static_cast<std::uint64_t>(runs.phased ? (runs.period - 1) * size / 4 : 0);
  for (auto skip = std::bit_floor(most_words); skip > 0; skip /= 2)
    word_skips.push_back(static_cast<int>(skip));
  return Key::object({{"mode", "runs"},
                      {"period", runs.period},
                      {"rows", !runs.outer.empty()},
                      {"phased", runs.phased},
                      {"crossing", runs.crossing},
                      {"streams", runs.streams.size()},
                      {"arranged_words", ceil_div(std::ssize(runs.picks), 4)},
                      {"word_skips", word_skips}});
}

Key declare_gather(DispatchBuilder& builder, const std::string& name, const View& view, ByteRange range,
                   std::vector<Axis> axes) {
  const std::int64_t origin = builder.reader(name, view, range, view.element_bytes(), view.element_bytes());
  // Neighbouring ranks share a shader.
  if (!builder.baked()) axes.resize(round_up(axes.size(), 4), {1, 0});
  builder.index_map(name + "_address", {view.offset - origin}, map_axes(axes), Dividend::any);
  return Key::object({{"mode", "gather"}});
}

}  // namespace

Key declare_operand(DispatchBuilder& builder, const std::string& name, const View& view, const Shape& shape,
                    const View& output, const FlatPiece& piece) {
  const std::int64_t size = view.element_bytes();
  const std::int64_t lanes = piece.chunk_bytes / output.element_bytes();
  Key key = Key::object({{"mode", "in_place"}});
  if (view.slot != output.slot || view.offset != output.offset) {
    const std::vector<Axis> axes = own_axes(view, shape);
    const ByteRange range = reach(view, shape);
    const std::optional<Runs> runs =
        piece.chunk_bytes == 16 ? find_runs(axes, size, lanes, piece.first, builder.baked()) : std::nullopt;
    key = runs ? declare_runs(builder, name, view, range, *runs, lanes, piece.first)
               : declare_gather(builder, name, view, range, axes);
  }
  key.add({{"name", name}, {"size", size}, {"words", ceil_div(lanes * size, 4)}});
  return key;
}

}  // namespace wgops::kernels
