#include "ops/terms.hpp"

#include <algorithm>
#include <numeric>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/host_operand.hpp"

namespace wgops::ops {
namespace {

/// So that sums and products of a few attributes cannot overflow.
constexpr std::int64_t kMostCount = std::int64_t{1} << 30;

std::string input_name(const Request& request, std::size_t position) {
  return operand_name(get_primitive(request.op).inputs, position);
}

}  // namespace

const TensorSpec& Term::spec() const { return owner->tensors[id].spec; }

std::int64_t Term::volume(std::int64_t begin, std::int64_t end) const {
  return kernels::volume({shape().begin() + begin, shape().begin() + end});
}

Term Term::to(DType dtype) const {
  return dtype == this->dtype() ? *this : node("Cast", {*this}, {{"to", std::string(dtype_name(dtype))}});
}

Term Term::reshape(const Shape& shape) const {
  return shape == this->shape() ? *this : node("Reshape", {*this}, {{"shape", shape}, {"allowzero", 1}});
}

Term Term::split(std::int64_t axis, const Shape& extents) const {
  Shape result = shape();
  result.insert(result.erase(result.begin() + position(axis)), extents.begin(), extents.end());
  return reshape(result);
}

Term Term::along(std::int64_t axis, std::int64_t rank) const {
  Shape result(rank, 1);
  result[axis < 0 ? axis + rank : axis] = elements();
  return reshape(result);
}

Term Term::expand(const Shape& shape) const {
  return shape == this->shape() ? *this : node("Expand", {*this}, {{"shape", shape}});
}

Term Term::transpose(const Ints& perm) const {
  return std::ranges::is_sorted(perm) ? *this : node("Transpose", {*this}, {{"perm", perm}});
}

Term Term::move_axis(std::int64_t from, std::int64_t to) const {
  Ints perm(rank());
  std::iota(perm.begin(), perm.end(), 0);
  perm.erase(perm.begin() + position(from));
  perm.insert(perm.begin() + position(to), position(from));
  return transpose(perm);
}

Term Term::slice(std::int64_t axis, std::int64_t start, std::int64_t count, std::int64_t step) const {
  if (start == 0 && step == 1 && count == extent(axis)) return *this;
  // An end before the first element cannot be written as -1.
  const std::int64_t end = start + count * step < 0 ? -1 - extent(axis) : start + count * step;
  return node("Slice", {*this},
              {{"starts", Ints{start}}, {"ends", Ints{end}}, {"axes", Ints{axis}}, {"steps", Ints{step}}});
}

Term Term::at(std::int64_t axis, std::int64_t index) const { return slice(axis, index, 1).split(axis, {}); }

Term Term::pad(std::int64_t axis, std::int64_t before, std::int64_t after) const {
  if (before == 0 && after == 0) return *this;
  return node("Pad", {*this}, {{"pads", Ints{before, after}}, {"axes", Ints{axis}}});
}

Term Term::gather(std::int64_t axis, Term indices) const {
  return node("Gather", {*this, indices}, {{"axis", axis}});
}

Term Term::reduce(std::string_view op, const Ints& axes, bool keep_axes) const {
  return axes.empty() ? *this : node(op, {*this}, {{"axes", axes}, {"keepdims", std::int64_t{keep_axes}}});
}

Term Term::stored() const {
  owner->tensors[id].stored = true;
  return *this;
}

Term Term::number(double value) const { return owner->number(dtype(), value); }

std::shared_ptr<const HostTensor> Decomposition::Tensor::constant() const {
  const auto tensor = std::make_shared<HostTensor>(spec);
  for (std::int64_t i = 0, count = kernels::volume(spec.shape); i < count; ++i) tensor->set_bits(i, bits(i));
  return tensor;
}

Decomposition::Decomposition(const Request& of, const std::function<Terms(Decomposition&)>& decompose)
    : request(of) {
  for (const TensorSpec& spec : request.inputs) tensors.push_back({spec});
  if (decompose) outputs = decompose(*this);
}

Term Decomposition::input(std::size_t position) {
  return position < request.inputs.size() ? Term{this, position} : absent();
}

Term Decomposition::required(std::size_t position) {
  if (!is_given(request, position)) fail("input {} is missing", input_name(request, position));
  return input(position);
}

Term Decomposition::float_input(std::size_t position) {
  if (position >= request.inputs.size()) return required(position);
  check_float(request, position);
  return input(position);
}

void Decomposition::check_rank(std::size_t position, std::initializer_list<std::int64_t> ranks) const {
  const TensorSpec& spec = request.inputs[position];
  if (std::ranges::count(ranks, std::ssize(spec.shape)) == 0)
    fail("{} is {}, but its rank must be {}", input_name(request, position), to_string(spec),
         fmt::join(ranks.begin(), ranks.end(), " or "));
}

void Decomposition::check_dtype(std::size_t position, std::initializer_list<DType> dtypes) const {
  if (!is_given(request, position) || std::ranges::count(dtypes, request.inputs[position].dtype) > 0) return;
  std::vector<std::string_view> names(dtypes.size());
  std::ranges::transform(dtypes, names.begin(), dtype_name);
  fail("{} is {}, but must be {}", input_name(request, position), dtype_name(request.inputs[position].dtype),
       fmt::join(names, " or "));
}

Term Decomposition::absent() {
  return table({DType::float32, {0}}, [](std::int64_t) { return 0; });
}

std::int64_t Decomposition::integer(std::string_view name, std::int64_t usual) const {
  return static_cast<std::int64_t>(get_element(request.attributes, name, DType::int64).value_or(usual));
}

std::int64_t Decomposition::at_least(std::string_view name, std::int64_t least,
                                     std::optional<std::int64_t> usual) const {
  if (!usual && !get_element(request.attributes, name, DType::int64)) fail("{} is missing", name);
  const std::int64_t value = integer(name, usual.value_or(0));
  if (value < least || value > kMostCount)
    fail("{} is {}, but must be from {} to {}", name, value, least, kMostCount);
  return value;
}

Ints Decomposition::list(std::string_view name, std::int64_t count, std::int64_t least,
                         std::optional<std::int64_t> usual) const {
  Ints values =
      usual ? get_ints(request.attributes, name).value_or(Ints(count, *usual)) : required_ints(request, name);
  if (std::ssize(values) != count ||
      std::ranges::any_of(values, [&](std::int64_t value) { return value < least || value > kMostCount; }))
    fail("{} is {}, but must be {} integers from {} to {}", name, values, count, least, kMostCount);
  return values;
}

double Decomposition::real(std::string_view name, double usual) const {
  const std::optional<std::uint64_t> bits = get_element(request.attributes, name, DType::float64);
  return bits ? decode(DType::float64, *bits) : usual;
}

bool Decomposition::flag(std::string_view name, bool usual) const {
  return request.attributes.contains(name) ? get_flag(request.attributes, name) : usual;
}

std::string_view Decomposition::word(std::string_view name,
                                     std::initializer_list<std::string_view> words) const {
  return words.begin()[get_word(request.attributes, name, words)];
}

Attributes Decomposition::forwarded(std::initializer_list<std::string_view> names) const {
  Attributes attributes;
  for (const std::string_view name : names) {
    if (const auto found = request.attributes.find(name); found != request.attributes.end())
      attributes.insert(*found);
  }
  return attributes;
}

Term Decomposition::table(TensorSpec spec, std::function<std::uint64_t(std::int64_t)> bits) {
  tensors.push_back({std::move(spec), std::move(bits)});
  return {this, tensors.size() - 1};
}

Term Decomposition::number(DType dtype, double value) {
  return table({dtype}, [bits = encode(dtype, value)](std::int64_t) { return bits; });
}

Term Decomposition::iota(std::int64_t count) {
  if (count > std::numeric_limits<std::int32_t>::max())
    fail<Unsupported>("it would count {} positions, past the limit of 2^31", count);
  return add("wgops.Iota", {}, {{"count", count}})[0];
}

Terms Decomposition::add(std::string_view op, const Terms& inputs, Attributes attributes) {
  Step step{&get_primitive(op), {.attributes = std::move(attributes)}, {}, tensors.size()};
  step.request.op = step.op->id;
  std::size_t count = inputs.size();
  while (count > 0 && operand_at(step.op->inputs, count - 1).optional && !inputs[count - 1].given()) --count;
  for (const Term& term : std::span(inputs).first(count)) {
    step.inputs.push_back(term.id);
    step.request.inputs.push_back(term.spec());
  }
  step.request.outputs = with_context([&] { return fmt::format("as {}", step.op->name()); },
                                      [&] { return infer_unlabelled(*step.op, step.request); });
  Terms results;
  for (const TensorSpec& spec : step.request.outputs) {
    results.push_back({this, tensors.size()});
    tensors.push_back({spec});
  }
  steps.push_back(std::move(step));
  return results;
}

Term node(std::string_view op, const Terms& inputs, Attributes attributes) {
  return inputs[0].owner->add(op, inputs, std::move(attributes))[0];
}

Term concat(const Terms& parts, std::int64_t axis) {
  return parts.size() == 1 ? parts[0] : node("Concat", parts, {{"axis", axis}});
}

}  // namespace wgops::ops
