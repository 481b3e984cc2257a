#include "kernels/permute/permutation.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "kernels/map/function.hpp"

namespace wgops::kernels {

std::vector<std::size_t> Permutation::output_order() const {
  std::vector<std::size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  return order;
}

std::vector<std::size_t> Permutation::input_order() const {
  std::vector<std::size_t> order = output_order();
  std::ranges::stable_sort(order, {}, [&](std::size_t axis) { return input.strides[axis]; });
  return order;
}

Permutation make_permutation(Shape shape, const View& input, const View& output) {
  std::array views{input, output};
  // As bytes, so that an element and a common innermost axis merge into one.
  shape.push_back(input.element_bytes());
  for (View& view : views) {
    view.dtype = DType::uint8;
    view.strides.push_back(1);
  }
  simplify(shape, views);

  if (views[0].strides.back() == 1 && views[1].strides.back() == 1) {
    Ints terms{4, shape.back()};
    for (const View& view : views) {
      terms.push_back(view.offset);
      terms.insert(terms.end(), view.strides.begin(), view.strides.end() - 1);
    }
    const std::int64_t size = alignment_of(terms);
    shape.back() /= size;
    for (View& view : views) {
      view.dtype = bits_dtype(size);
      view.strides.back() = size;
    }
    simplify(shape, views);
  }
  return {shape, views[0], views[1]};
}

bool reads_in_runs(const Permutation& p) {
  constexpr std::int64_t kMostStreams = 4;
  std::int64_t streams = 1;
  std::int64_t run_bytes = p.element_bytes();
  for (const std::size_t axis : p.output_order()) {
    (p.input.strides[axis] == run_bytes ? run_bytes : streams) *= p.shape[axis];
    if (streams > kMostStreams) return false;
    if (run_bytes >= kLongRunBytes) return true;
  }
  return true;
}

bool declare_fused(DispatchBuilder& builder, const Permutation& p, std::int64_t load_bytes,
                   std::int64_t store_bytes) {
  if (p.fused == nullptr) return false;
  const auto declare = [&](const std::string& name, const std::optional<Expression>& map,
                           std::int64_t bytes) {
    if (map) builder.set({{name, declare_function(builder, name, *map, {bytes / map->element_bytes()})}});
  };
  declare("before_moving", p.fused->before, load_bytes);
  declare("after_moving", p.fused->after, store_bytes);
  return p.fused->before.has_value();
}

}  // namespace wgops::kernels
