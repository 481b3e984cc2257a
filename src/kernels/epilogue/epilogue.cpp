#include "kernels/epilogue/epilogue.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/shape.hpp"
#include "kernels/map/map.hpp"
#include "kernels/map/sources.hpp"
#include "kernels/permute/crossing.hpp"

namespace wgops::kernels {
namespace {

/// Shaders count in 31 bits, and their last workgroups count a little past the end.
constexpr std::int64_t kMaxPoints = (std::int64_t{1} << 31) - (1 << 20);

/// Takes out of the map each extent of the grid that no leaf follows, so that a compiler can see which
/// results share an operand. Returns the steps in the map's flat index of the grid's coordinates, which are 0
/// for those.
Ints drop_unfollowed(Expression& map, const Ints& grid, std::int64_t lanes) {
  Ints steps;
  std::int64_t step = 1;
  std::size_t end = map.space.size();
  for (const std::int64_t extent : grid) {
    std::size_t begin = end;
    bool followed = false;
    for (std::int64_t covered = 1; covered < extent; covered *= map.space[begin]) {
      const Walk still{.end = map.space[--begin]};
      followed = followed || std::ranges::any_of(map.leaves, [&](const Leaf& leaf) {
                   return still.end > 1 && leaf.axes[begin] != still;
                 });
    }
    const std::int64_t kept = followed ? extent : (steps.empty() ? lanes : 1);
    for (std::size_t axis = begin; axis < end && !followed; ++axis) {
      map.space[axis] = 1;
      for (Leaf& leaf : map.leaves) leaf.axes[axis] = {};
    }
    if (!followed) map.insert_axis(end, kept);
    steps.push_back(followed ? step : 0);
    step *= kept;
    end = begin;
  }
  return steps;
}

}  // namespace

bool Epilogue::dense() const { return load_leaf(output, space()).dense(space()); }

std::vector<std::size_t> Epilogue::output_order() const { return memory_order(load_leaf(output, space())); }

bool Epilogue::align(const Shape& shape) {
  // As one more leaf, the output has its say in which axes merge.
  map.leaves.push_back(load_leaf(output, space()));
  map.simplify();
  const bool nests = map.refine(shape);
  output = map.leaves.back().view();
  map.leaves.pop_back();
  return nests;
}

void Epilogue::reorder(const std::vector<std::size_t>& order) {
  map.reorder(order);
  output.strides = reordered(output.strides, order);
}

void Epilogue::slice(std::size_t axis, std::int64_t start, std::int64_t step, std::int64_t count) {
  map.slice(axis, start, step, count);
  output.offset += start * output.strides[axis];
  output.strides[axis] *= step;
}

Epilogue storing(View output, const Shape& space) {
  output.strides = dense_byte_strides(space, output.dtype);
  return {of_leaf(make_leaf(Leaf::Kind::given, output.dtype, space), space), output};
}

Epilogue to_temporary(Planner& planner, DType dtype, const Shape& space) {
  return storing(planner.temporary({dtype, {volume(space)}}), space);
}

Expression applied_to(const Epilogue& epilogue, const Expression& results) {
  Expression all = results;
  std::vector<std::size_t> places;
  for (Step step : epilogue.map.steps) {
    if (step.function.empty() && epilogue.map.leaves[step.leaf].kind == Leaf::Kind::given) {
      places.push_back(results.steps.size() - 1);
      continue;
    }
    if (step.function.empty()) {
      all.leaves.push_back(epilogue.map.leaves[step.leaf]);
      step.leaf = all.leaves.size() - 1;
    }
    for (std::size_t& argument : step.arguments) argument = places[argument];
    places.push_back(all.steps.size());
    all.steps.push_back(std::move(step));
  }
  return all.up_to(places.back());
}

bool has_bindings_for(const Planner& planner, const Epilogue& epilogue, std::int64_t own) {
  return Sources(planner, epilogue.map.leaves).bindings() + own < planner.limits().max_storage_buffers;
}

Ints spread_strides(const Ints& strides, const Shape& from, const Shape& to) {
  Ints result(to.size(), 0);
  std::size_t axis = from.size();
  std::int64_t inside = 1;
  for (std::size_t fine = to.size(); fine-- > 0;) {
    if (to[fine] == 1) continue;
    if (inside == 1 || inside == from[axis]) {
      while (from[--axis] == 1) continue;
      inside = 1;
    }
    result[fine] = strides[axis] * inside;
    inside *= to[fine];
  }
  return result;
}

std::size_t longest_axis(const Ints& strides, const Shape& space) {
  std::size_t longest = 0;
  const auto reach_of = [&](std::size_t axis) { return (space[axis] - 1) * std::abs(strides[axis]); };
  for (std::size_t axis = 1; axis < space.size(); ++axis) {
    if (reach_of(axis) > reach_of(longest)) longest = axis;
  }
  return longest;
}

std::optional<std::size_t> axis_to_cut(const Planner& planner, const Expression& expression) {
  const Shape& space = expression.space;
  for (const Leaf& leaf : expression.leaves) {
    if (leaf.kind == Leaf::Kind::load && !leaf.lookup && !planner.fits(leaf.slot, leaf.range()))
      return longest_axis(leaf.view().strides, space);
  }
  if (volume(space) <= kMaxPoints && addressable(planner, expression)) return {};
  return longest_axis(dense_strides(space), space);
}

std::optional<std::size_t> axis_to_cut(const Planner& planner, const Epilogue& epilogue) {
  if (!planner.fits(epilogue.output.slot, reach(epilogue.output, epilogue.space())))
    return longest_axis(epilogue.output.strides, epilogue.space());
  return axis_to_cut(planner, epilogue.map);
}

std::array<std::pair<std::int64_t, std::int64_t>, 2> halves(std::int64_t extent) {
  const std::int64_t first = round_up(ceil_div(extent, 2), extent > 32 ? 16 : (extent > 4 ? 4 : 1));
  return {{{0, first}, {first, extent - first}}};
}

void declare_places(DispatchBuilder& builder, const std::string& name, const Ints& origin, const Shape& space,
                    std::span<const std::size_t> axes, std::span<const View> views) {
  Shape shape;
  shape.reserve(axes.size());
  std::vector<View> parts(views.size());
  for (View& part : parts) part.strides.reserve(axes.size());
  for (const std::size_t axis : axes) {
    shape.push_back(space[axis]);
    for (std::size_t i = 0; i < views.size(); ++i) parts[i].strides.push_back(views[i].strides[axis]);
  }
  simplify(shape, parts);
  std::vector<MapAxis> inner_first;
  inner_first.reserve(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    inner_first.push_back({shape[axis]});
    for (const View& part : parts) inner_first.back().strides.push_back(part.strides[axis]);
  }
  builder.index_map(name, origin, std::move(inner_first), Dividend::any);
}

Key declare_function_at(DispatchBuilder& builder, const std::string& name, Expression map,
                        const Chunks& chunks, const Ints& grid) {
  Ints steps = drop_unfollowed(map, grid, chunks.lanes);
  if (!grid.empty()) builder.parameter(name + "_steps", steps);
  for (std::int64_t& step : steps) step = std::min<std::int64_t>(step, 1);
  map.simplify();
  return Key::object({{"map", declare_function(builder, name, map, chunks)}, {"followed", steps}});
}

std::int64_t declare_epilogue(DispatchBuilder& builder, const Epilogue& epilogue, DType results,
                              const Chunks& chunks, std::int64_t alignment, const Ints& grid) {
  const View& output = epilogue.output;
  const ByteRange range = reach(output, epilogue.space());
  const std::int64_t chunk_bytes = chunks.lanes * output.element_bytes();
  std::int64_t vector_bytes =
      std::max<std::int64_t>(alignment_of({chunk_bytes, alignment, output.offset}), 4);
  if (!builder.planner().reaches(output.slot, range, vector_bytes)) vector_bytes = 4;
  Key key = declare_function_at(builder, "epilogue", epilogue.map, chunks, grid);
  key.add({{"result_words", chunks.lanes * static_cast<int>(dtype_size(results)) / 4},
           {"half", chunk_bytes == 2},
           {"vector_words", vector_bytes / 4},
           {"vectors", chunk_bytes / vector_bytes}});
  builder.set({{"epilogue", key}});
  return output.offset -
         builder.bind("output", output.slot, range, chunk_bytes == 2 ? "f16" : vector_type(vector_bytes));
}

}  // namespace wgops::kernels
