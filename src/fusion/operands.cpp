#include "fusion/operands.hpp"

#include <algorithm>

#include "fusion/views.hpp"

namespace wgops::fusion {

bool varies_along(const kernels::Leaf& leaf, std::size_t axis, std::int64_t extent) {
  return leaf.axes[axis] != kernels::Walk{.end = extent};
}

Value move_operands(Lowering& lowering, const Value& value, std::size_t axis, std::int64_t extent,
                    const Move& move) {
  const kernels::Expression& whole = value.expression;
  const auto varies = [&, position = axis_starts(value)[axis]](const kernels::Leaf& leaf) {
    return varies_along(leaf, position, value.spec.shape[axis]);
  };
  Shape shape = value.spec.shape;
  shape[axis] = extent;
  std::vector<std::optional<Value>> moved(whole.steps.size());
  const std::function<Value(std::size_t)> rebuild = [&](std::size_t number) {
    std::optional<Value>& result = moved[number];
    if (result) return *result;
    const kernels::Step& step = whole.steps[number];
    const Value part{{step.dtype, value.spec.shape}, whole.up_to(number), value.permuted, value.trace};
    result = std::ranges::any_of(part.expression.leaves, varies)
                 ? move(part)
                 : slice(lowering, part, axis, {0, extent, 0});
    if (result) return *result;
    std::vector<Value> arguments;
    arguments.reserve(step.arguments.size());
    for (const std::size_t argument : step.arguments) arguments.push_back(rebuild(argument));
    return result.emplace(apply(lowering, step.function, {step.dtype, shape}, std::move(arguments)));
  };
  return rebuild(whole.steps.size() - 1);
}

}  // namespace wgops::fusion
