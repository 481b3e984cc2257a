#include "kernels/map/function.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/map/lane_code.hpp"
#include "kernels/map/operand.hpp"
#include "kernels/map/word_code.hpp"

namespace wgops::kernels {
namespace {

/// A window along one axis, on flat indices: those from `begin` up to `end` in each `period`.
struct Guard {
  std::int64_t period;
  std::int64_t begin;
  std::int64_t end;

  bool operator==(const Guard&) const = default;
};

/// The positions in `guards` of the leaf's own, which are added if they are new.
Ints guards_of(const Leaf& leaf, const Shape& space, std::vector<Guard>& guards) {
  const Ints inner = dense_strides(space);
  Ints positions;
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    const Walk& walk = leaf.axes[axis];
    if (walk.begin == 0 && walk.end == space[axis]) continue;
    const Guard guard{space[axis] * inner[axis], walk.begin * inner[axis], walk.end * inner[axis]};
    positions.push_back(std::ranges::find(guards, guard) - guards.begin());
    if (positions.back() == std::ssize(guards)) guards.push_back(guard);
  }
  return positions;
}

Key declare_guard(DispatchBuilder& builder, const std::string& name, const Guard& guard,
                  const Chunks& chunks) {
  builder.divisor(name + "_period", guard.period, Dividend::any);
  const bool repeats = chunks.in_runs && guard.period < chunks.lanes;
  if (repeats) {
    std::int64_t pattern = 0;
    for (std::int64_t bit = 0; bit < 32; ++bit) {
      if (bit % guard.period >= guard.begin && bit % guard.period < guard.end)
        pattern |= std::int64_t{1} << bit;
    }
    builder.parameter(name + "_pattern", pattern);
  } else {
    builder.parameter(name + "_span", {guard.begin, guard.end});
  }
  return Key::object(
      {{"name", name}, {"repeats", repeats}, {"wraps", !builder.baked() || guard.begin < chunks.lanes}});
}

}  // namespace

Key declare_function(DispatchBuilder& builder, const std::string& name, const Expression& expression,
                     const Chunks& chunks) {
  Sources sources(builder.planner(), expression.leaves);
  std::vector<Guard> guards;
  std::vector<Key> operands;
  std::int64_t given_words = 0;
  for (const Leaf& leaf : expression.leaves) {
    const auto size = static_cast<std::int64_t>(dtype_size(leaf.dtype));
    const std::int64_t words = ceil_div(chunks.lanes * size, 4);
    const std::string own = fmt::format("{}_operand{}", name, operands.size());
    Key operand = declare_operand(builder, sources, own, leaf, expression.space, chunks);
    operand.add({{"name", own},
                 {"size", size},
                 {"words", words},
                 {"word_lanes", std::max<std::int64_t>(4 / size, 1)},
                 {"guards", guards_of(leaf, expression.space, guards)}});
    operands.push_back(std::move(operand));
    if (leaf.kind == Leaf::Kind::given) given_words = words;
  }
  std::vector<Key> declared_guards;
  declared_guards.reserve(guards.size());
  for (const Guard& guard : guards)
    declared_guards.push_back(
        declare_guard(builder, fmt::format("{}_guard{}", name, declared_guards.size()), guard, chunks));

  const std::int64_t size = expression.element_bytes();
  Key key = moves_words(expression) ? word_code(expression) : declare_lane_code(builder, expression);
  key.add({{"name", name},
           {"lanes", chunks.lanes},
           {"in_runs", chunks.in_runs},
           {"size", size},
           {"words", ceil_div(chunks.lanes * size, 4)},
           {"word_lanes", 4 / size},
           {"given_words", given_words},
           {"guards", declared_guards},
           {"operands", operands}});
  return key;
}

}  // namespace wgops::kernels
