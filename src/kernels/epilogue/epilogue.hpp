#pragma once

#include <array>
#include <optional>
#include <vector>

#include "kernels/dispatch_builder.hpp"
#include "kernels/map/function.hpp"

namespace wgops::kernels {

/// What a kernel does with its results: a map, whose `given` leaf is the result, and where that is stored.
/// The map's points, in order, are the kernel's results.
struct Epilogue {
  Expression map;
  View output;  ///< over the map's space

  const Shape& space() const { return map.space; }
  bool dense() const;
  /// The axes in the order of the output's memory, outermost first.
  std::vector<std::size_t> output_order() const;

  /// Gives it the fewest axes such that each of `shape` is a run of them. False if there is no such space.
  [[nodiscard]] bool align(const Shape& shape);
  void reorder(const std::vector<std::size_t>& order);
  void slice(std::size_t axis, std::int64_t start, std::int64_t step, std::int64_t count);
};

inline void sign(Signature& signature, const Epilogue& epilogue) {
  const auto& [map, output] = epilogue;
  signature.add(map, output);
}

/// Stores the results as they are, densely from the start of `output`.
Epilogue storing(View output, const Shape& space);
/// The same in a new temporary.
Epilogue to_temporary(Planner& planner, DType dtype, const Shape& space);
/// The epilogue's map with `results`, which has the same space, in place of its `given` leaf.
Expression applied_to(const Epilogue& epilogue, const Expression& results);
/// Whether a kernel that binds so many buffers beside its output has room for the epilogue's.
bool has_bindings_for(const Planner& planner, const Epilogue& epilogue, std::int64_t own);

/// Strides over `from`, for a space `to` in which each of its axes is a run.
Ints spread_strides(const Ints& strides, const Shape& from, const Shape& to);

template <class T>
std::vector<T> reordered(const std::vector<T>& items, const std::vector<std::size_t>& order) {
  std::vector<T> result = items;
  for (std::size_t i = 0; i < order.size(); ++i) result[i] = items[order[i]];
  return result;
}

/// The axis along which a view reaches furthest.
std::size_t longest_axis(const Ints& strides, const Shape& space);
/// Nothing if one dispatch can evaluate all of it. Otherwise the axis to halve.
std::optional<std::size_t> axis_to_cut(const Planner& planner, const Expression& expression);
std::optional<std::size_t> axis_to_cut(const Planner& planner, const Epilogue& epilogue);
/// The start and the length of each. The first is no shorter, and is a multiple of 16 or 4 if it can be, so
/// that the second is as well aligned.
std::array<std::pair<std::int64_t, std::int64_t>, 2> halves(std::int64_t extent);

/// Declares an index map over some axes of a space, with a component for each view.
void declare_places(DispatchBuilder& builder, const std::string& name, const Ints& origin, const Shape& space,
                    std::span<const std::size_t> axes, std::span<const View> views);

/// As `declare_function`, for points that a kernel names by their coordinates along `grid`: two to four
/// extents, innermost first, each a run of the map's axes. The flat index is the sum of the `followed` ones
/// times `p_name_steps()`. With no grid it is as usual.
Key declare_function_at(DispatchBuilder& builder, const std::string& name, Expression map,
                        const Chunks& chunks, const Ints& grid);

/// Declares epilogue/epilogue.wgsl. Each chunk is stored at a multiple of `alignment` bytes from the output's
/// start, and one of a single lane needs `Planner::has_native`. Returns that start's address in the shader.
std::int64_t declare_epilogue(DispatchBuilder& builder, const Epilogue& epilogue, DType results,
                              const Chunks& chunks, std::int64_t alignment, const Ints& grid = {});

}  // namespace wgops::kernels
