#include "kernels/map/table.hpp"

#include <algorithm>
#include <array>

#include "kernels/map/function.hpp"

namespace wgops::kernels {
namespace {

/// These take an instruction or two. Any other, or more steps than this, takes longer than a look in the
/// table.
constexpr std::array<std::string_view, 12> kShortFunctions{"",    "add",  "sub",    "mul", "cast", "min",
                                                           "max", "relu", "select", "and", "or",   "xor"};
constexpr std::size_t kMostShortSteps = 12;

bool varies(const Leaf& leaf, const Shape& space) {
  if (leaf.kind == Leaf::Kind::constant) return false;
  return !leaf.plain(space) || std::ranges::any_of(leaf.axes, &Walk::stride);
}

/// The first step that reads a leaf which varies.
std::size_t byte_step(const Expression& expression) {
  const auto found = std::ranges::find_if(expression.steps, [&](const Step& step) {
    return step.function.empty() && varies(expression.leaves[step.leaf], expression.space);
  });
  return found - expression.steps.begin();
}

}  // namespace

bool pays_to_tabulate(const Expression& expression) {
  const auto varying = [&](const Leaf& leaf) { return varies(leaf, expression.space); };
  if (expression.element_bytes() > 4 || expression.moves_bits() ||
      std::ranges::count_if(expression.leaves, varying) != 1)
    return false;
  const Leaf& bytes = *std::ranges::find_if(expression.leaves, varying);
  const auto is_short = [](const Step& step) {
    return std::ranges::count(kShortFunctions, step.function) > 0;
  };
  return bytes.plain(expression.space) && dtype_size(bytes.dtype) == 1 &&
         (expression.steps.size() > kMostShortSteps || !std::ranges::all_of(expression.steps, is_short));
}

void emit_tabulated(Planner& planner, const Expression& expression, const View& output,
                    const FlatPiece& piece) {
  DispatchBuilder builder(planner, "map/table.wgsl", output.slot, planner.bakes());
  const std::size_t step = byte_step(expression);
  const Expression bytes = expression.up_to(step);
  Expression entry =
      expression.replacing(step, make_leaf(Leaf::Kind::given, bytes.dtype(), expression.space));
  entry.simplify();
  const std::int64_t size = output.element_bytes();
  builder.set(
      {{"prepares", true},
       {"entry", declare_function(builder, "entry", entry, {4 / size})},
       {"bytes", declare_function(builder, "bytes", bytes, {piece.chunk_bytes / size, piece.first})}});
  // More chunks for each invocation spread the cost of the table.
  finish_flat(builder, output, piece, planner.tunable("CHUNKS", 4));
}

}  // namespace wgops::kernels
