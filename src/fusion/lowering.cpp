#include "fusion/lowering.hpp"

#include <algorithm>
#include <limits>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/views.hpp"

namespace wgops::fusion {
namespace {

using kernels::Expression;
using kernels::Leaf;

/// Past this, a shader takes long to compile and its arithmetic outweighs another pass over memory.
constexpr std::size_t kMaxSteps = 160;

/// What materializing would take off an expression. Zero if it could not be any simpler.
std::size_t weight(const Value& value) {
  const Expression& expression = value.expression;
  const Leaf* leaf = expression.only_leaf();
  if (leaf != nullptr && (leaf->dense(expression.space) || leaf->kind == Leaf::Kind::constant)) return 0;
  return 8 * std::ranges::count(expression.leaves, Leaf::Kind::load, &Leaf::kind) + expression.steps.size();
}

}  // namespace

bool unify(std::vector<Expression>& parts) {
  for (Expression& part : parts) part.simplify();
  for (const Expression& part : std::span(parts).subspan(1)) {
    if (!parts[0].refine(part.space)) return false;
  }
  return std::ranges::all_of(parts, [&](Expression& part) { return part.refine(parts[0].space); });
}

Value Lowering::produce(
    std::shared_ptr<const Producer> /*producer*/,  // NOLINT(performance-unnecessary-value-param)
    const TensorSpec& /*result*/, Trace /*inputs*/) {
  fail<Unsupported>("only the GPU computes this");
}

bool Lowering::awaits_producer(const Value& value) const {
  return std::ranges::any_of(value.expression.leaves,
                             [&](const Leaf& leaf) { return producer_of(leaf) != nullptr; });
}

Value Lowering::known(std::shared_ptr<const HostTensor> tensor) {
  const TensorSpec spec = stored_spec(tensor->spec);
  if (spec != tensor->spec) {
    auto bytes = std::make_shared<HostTensor>(*tensor);
    bytes->spec = spec;
    tensor = std::move(bytes);
  }
  if (spec.elements() <= 1) return filled(spec, spec.elements() == 0 ? 0 : tensor->bits(0));
  return loaded(hold(std::move(tensor)), spec.shape);
}

const HostTensor* Lowering::contents(const Value& value) const {
  const Leaf* leaf = value.expression.only_leaf();
  if (leaf == nullptr || leaf->slot.kind != kernels::SlotKind::constant ||
      !leaf->dense(value.expression.space))
    return nullptr;
  const HostTensor& tensor = held(leaf->slot);
  const bool whole = tensor.spec.dtype == leaf->dtype && tensor.spec.elements() == value.spec.elements();
  return whole && !may_be_remote(tensor.spec) ? &tensor : nullptr;
}

Value loaded(const kernels::View& view, const Shape& shape) {
  if (kernels::volume(shape) == 0) return filled({view.dtype, shape}, 0);
  return {{view.dtype, shape}, kernels::load(view, shape)};
}

Value filled(const TensorSpec& spec, std::uint64_t bits) {
  const Shape space{std::max<std::int64_t>(kernels::volume(spec.shape), 1)};
  Leaf leaf = make_leaf(Leaf::Kind::constant, spec.dtype, space);
  leaf.bits = bits;
  return {spec, of_leaf(leaf, space)};
}

Value coordinates(const Shape& shape, const Ints& strides, std::int64_t offset) {
  Leaf leaf = kernels::load_leaf({.dtype = DType::int32, .offset = offset, .strides = strides}, shape);
  leaf.kind = Leaf::Kind::coordinate;
  if (std::max(-leaf.range().begin, leaf.range().end) > std::numeric_limits<std::int32_t>::max())
    leaf.dtype = DType::int64;
  return {{leaf.dtype, shape}, of_leaf(leaf, shape)};
}

Value apply(Lowering& lowering, std::string_view function, const TensorSpec& result,
            std::vector<Value> arguments) {
  while (true) {
    Value value{result};
    std::vector<Expression> parts;
    parts.reserve(arguments.size());
    for (Value& argument : arguments) {
      if (kernels::volume(argument.spec.shape) < kernels::volume(result.shape))
        argument = aligned(lowering, std::move(argument));
      parts.push_back(broadcast(lowering, argument, result.shape).expression);
      value.permuted |= argument.permuted;
      value.trace = lowering.join(value.trace, argument.trace);
    }
    if (unify(parts)) {
      value.expression = combine(function, result.dtype, parts);
      if (value.expression.steps.size() <= kMaxSteps && lowering.affordable(value.expression.leaves))
        return value;
    }
    Value& heaviest = *std::ranges::max_element(arguments, {}, weight);
    if (weight(heaviest) == 0)
      fail<Unsupported>("the device has too few storage buffers for {} operands", arguments.size());
    heaviest = lowering.materialize(heaviest);
  }
}

Value cast(Lowering& lowering, const Value& value, DType dtype) {
  if (dtype == value.spec.dtype && value.expression.moves_bits()) return value;
  return apply(lowering, "cast", {dtype, value.spec.shape}, {value});
}

}  // namespace wgops::fusion
