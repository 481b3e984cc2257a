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
constexpr std::int64_t kMaxStreamBytes = 128;

struct Axis {
  std::int64_t extent;
  std::int64_t stride;
  std::int64_t index_stride = 0;
};

/// The leaf's own axes, innermost first. It may merge axes that other leaves keep apart.
std::vector<Axis> own_axes(const Leaf& leaf, Shape shape) {
  std::vector<View> views{leaf.view()};
  if (leaf.lookup) views.push_back(leaf.index_view());
  simplify(shape, views);
  std::vector<Axis> axes;
  for (std::size_t axis = shape.size(); axis-- > 0;)
    axes.push_back({shape[axis], views[0].strides[axis], leaf.lookup ? views[1].strides[axis] : 0});
  return axes;
}

std::vector<MapAxis> map_axes(std::span<const Axis> axes, const Leaf& leaf) {
  std::vector<MapAxis> result;
  for (const Axis& axis : axes)
    result.push_back({axis.extent, leaf.lookup ? Ints{axis.stride, axis.index_stride} : Ints{axis.stride}});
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
  std::int64_t lead_bytes =
      0;  ///< of a stream, before its first element: there are some if it runs backwards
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
    const std::int64_t extent = axes[axis].extent;
    const std::int64_t stride = axes[axis].stride;
    const std::int64_t joined = runs.stream_bytes + (extent - 1) * std::abs(stride);
    // Reading over a gap is cheaper than another load while the gap is within a word.
    if (std::abs(stride) <= std::max<std::int64_t>(2 * runs.stream_bytes, 4) && joined <= kMaxStreamBytes) {
      if (stride < 0) runs.lead_bytes += joined - runs.stream_bytes;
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
    ByteSource from{0, runs.lead_bytes};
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
  if (std::any_of(axes.begin(), row + 1, [](const Axis& axis) { return axis.index_stride != 0; })) return {};
  runs.row = *row;
  runs.outer.assign(row + 1, axes.end());
  runs.phased = lanes % runs.period != 0 || first % runs.period != 0;
  runs.crossing = !runs.outer.empty() && (runs.period * row->extent % lanes != 0 || first % lanes != 0);

  const std::int64_t elements = lanes + (runs.phased ? runs.period - 1 : 0);
  std::vector<Axis> covered(axes.begin(), row);
  covered.push_back({ceil_div(elements, runs.period), row->stride});
  trace_streams(runs, covered, size, elements);
  if (lanes > 1 && std::ssize(runs.streams) >= lanes) return {};
  return runs;
}

/// What every stream's address is a multiple of.
std::int64_t stream_alignment(const Runs& runs, std::int64_t offset, std::int64_t lanes, std::int64_t first) {
  Ints terms = runs.streams;
  for (const Axis& axis : runs.outer) terms.push_back(axis.stride);
  terms.push_back(runs.row.stride * (runs.phased || first == kAnyStart ? 1 : lanes / runs.period));
  terms.push_back(offset + first / runs.period * runs.row.stride);
  if (!runs.outer.empty()) terms.push_back(runs.row.extent * runs.row.stride);
  return alignment_of(terms);
}

/// Declares a load's readers. Returns its first address, and that of its indices if it has any.
Ints declare_readers(DispatchBuilder& builder, Sources& sources, const std::string& name, const Leaf& leaf,
                     std::int64_t bytes, std::int64_t alignment) {
  const std::int64_t origin = sources.reader(builder, name, leaf.view(), leaf.range(), bytes, alignment);
  if (!leaf.lookup) return {leaf.offset - origin};
  const Lookup& lookup = *leaf.lookup;
  const View indices = leaf.index_view();
  const std::int64_t index_origin =
      sources.reader(builder, name + "_index", indices, leaf.index_range(), indices.element_bytes(),
                     alignment_of({indices.element_bytes(), indices.offset}));
  const std::int64_t from_end = lookup.extent - lookup.first;
  builder.library("integers");
  builder.parameter(name + "_shifts", {-lookup.first, -lookup.first >> 32, from_end, from_end >> 32});
  builder.parameter(name + "_choices", {lookup.count, lookup.pitch});
  return {leaf.offset - origin, lookup.offset - index_origin};
}

/// Where the leaf's window ends in a row, if it leaves so much of the row out that a chunk meets it only
/// once.
std::optional<std::int64_t> narrow_window_end(const Leaf& leaf, const Shape& space, const Runs& runs,
                                              std::int64_t lanes) {
  const std::int64_t row = runs.period * runs.row.extent;
  const Ints inner = dense_strides(space);
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    const Walk& walk = leaf.axes[axis];
    if (space[axis] * inner[axis] == row && (walk.end - walk.begin) * inner[axis] + lanes <= row)
      return walk.end * inner[axis];
  }
  return {};
}

Key declare_runs(DispatchBuilder& builder, Sources& sources, const std::string& name, const Leaf& leaf,
                 const Runs& runs, const Chunks& chunks) {
  const std::int64_t size = leaf.view().element_bytes();
  const std::int64_t alignment =
      alignment_of({stream_alignment(runs, leaf.offset - runs.lead_bytes, chunks.lanes, chunks.first),
                    leaf.lookup ? leaf.lookup->pitch : 0});
  Ints origin = declare_readers(builder, sources, name, leaf, runs.stream_bytes, alignment);
  origin[0] -= runs.lead_bytes;
  builder.index_map(name + "_row", origin, map_axes(runs.outer, leaf), Dividend::any);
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

/// Declares `name_address(index)`.
void declare_address(DispatchBuilder& builder, const std::string& name, const Leaf& leaf, const Ints& origin,
                     std::vector<Axis> axes) {
  // Neighbouring ranks share a shader.
  if (!builder.baked()) axes.resize(round_up(axes.size(), 4), {1, 0});
  builder.index_map(name + "_address", origin, map_axes(axes, leaf), Dividend::any);
}

Key declare_load(DispatchBuilder& builder, Sources& sources, const std::string& name, const Leaf& leaf,
                 const Shape& space, const Chunks& chunks) {
  // In a temporary, it is another part of a Concat, and not the element that is written.
  if (leaf.slot == builder.written() && leaf.slot.kind != SlotKind::temporary)
    return Key::object({{"mode", "in_place"}});
  const std::int64_t size = leaf.view().element_bytes();
  const std::vector<Axis> axes = own_axes(leaf, space);
  const std::optional<Runs> runs =
      chunks.in_runs ? find_runs(axes, size, chunks.lanes, chunks.first, builder.baked()) : std::nullopt;
  Key key = Key::object({{"mode", "gather"}});
  if (runs) {
    key = declare_runs(builder, sources, name, leaf, *runs, chunks);
    const auto end = runs->crossing ? narrow_window_end(leaf, space, *runs, chunks.lanes) : std::nullopt;
    if (end) builder.parameter(name + "_window_end", *end);
    key.add({{"one_row", end.has_value()}});
  } else {
    // A caller's 8-byte elements may start on any word.
    const Ints origin =
        declare_readers(builder, sources, name, leaf, size, alignment_of({size, leaf.offset}));
    declare_address(builder, name, leaf, origin, axes);
  }
  if (leaf.lookup) key.add({{"index_size", dtype_size(leaf.lookup->dtype)}});
  return key;
}

/// Two words full of the constant.
Ints constant_words(const Leaf& leaf) {
  std::uint64_t bits = leaf.bits;
  for (std::size_t filled = dtype_size(leaf.dtype); filled < 4; filled *= 2) bits |= bits << (8 * filled);
  const auto low = static_cast<std::uint32_t>(bits);
  return {low, dtype_size(leaf.dtype) < 4 ? low : static_cast<std::uint32_t>(bits >> 32)};
}

}  // namespace

Key declare_operand(DispatchBuilder& builder, Sources& sources, const std::string& name, const Leaf& leaf,
                    const Shape& space, const Chunks& chunks) {
  switch (leaf.kind) {
    case Leaf::Kind::load:
      return declare_load(builder, sources, name, leaf, space, chunks);
    case Leaf::Kind::coordinate:
      builder.library("integers");
      builder.parameter(name + "_first", {leaf.offset, leaf.offset >> 32});
      declare_address(builder, name, leaf, {0}, own_axes(leaf, space));
      return Key::object({{"mode", "coordinate"}});
    case Leaf::Kind::constant: {
      // A word that is half of an 8-byte element differs from its neighbour.
      const bool halves = dtype_size(leaf.dtype) == 8 || leaf.axes.back().stride != 0;
      const Ints words = constant_words(leaf);
      builder.parameter(name + "_value", halves ? words : Ints{words[0]});
      return Key::object({{"mode", "constant"}, {"halves", halves}});
    }
    case Leaf::Kind::guard:
      return Key::object({{"mode", "guard"}});
    case Leaf::Kind::given:
      break;
  }
  return Key::object({{"mode", "given"}});
}

}  // namespace wgops::kernels
