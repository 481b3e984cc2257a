#include "ops/host_operand.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"

namespace wgops::ops {
namespace {

Attribute saturated(const HostTensor& tensor) {
  const DType dtype = tensor.spec.dtype;
  Ints ints;
  Floats floats;
  for (std::uint64_t i = 0; i < tensor.spec.elements(); ++i) {
    if (is_float(dtype)) {
      floats.push_back(decode(dtype, tensor.bits(i)));
    } else {
      ints.push_back(static_cast<std::int64_t>(
          std::min<__int128>(whole_value(dtype, tensor.bits(i)), std::numeric_limits<std::int64_t>::max())));
    }
  }
  return is_float(dtype) ? Attribute(floats) : Attribute(ints);
}

HostTensor parse_uint64s(std::string_view name, const std::string& text) {
  std::vector<std::uint64_t> values;
  for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(' ', start), text.size());
    const auto [rest, error] = std::from_chars(text.data() + start, text.data() + end, values.emplace_back());
    if (error != std::errc() || rest != text.data() + end) fail("{} is {:?}, which is no uint64", name, text);
  }
  HostTensor tensor({DType::uint64, {std::ssize(values)}});
  for (std::size_t i = 0; i < values.size(); ++i) tensor.set_bits(i, values[i]);
  return tensor;
}

}  // namespace

const AttributeInfo* find_host_operand(const Operator& op, std::string_view name) {
  const auto found = std::ranges::find(op.attributes, name, &AttributeInfo::name);
  return found != op.attributes.end() && found->is_operand ? &*found : nullptr;
}

void check_host_operand(const TensorSpec& spec) {
  if ((spec.shape.size() > 1 && spec.elements() != 1) || spec.elements() > kMaxHostOperandElements) {
    fail("got {}, but the host reads a list of at most {} numbers", to_string(spec), kMaxHostOperandElements);
  }
}

Attribute to_attribute(const HostTensor& tensor) {
  if (tensor.spec.dtype != DType::uint64) return saturated(tensor);
  std::vector<std::uint64_t> values(tensor.spec.elements());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = tensor.bits(i);
  if (std::ranges::all_of(values, [](std::uint64_t value) { return std::in_range<std::int64_t>(value); }))
    return saturated(tensor);
  return fmt::to_string(fmt::join(values, " "));
}

void add_host_operand(Attributes& attributes, const AttributeInfo& operand, const HostTensor& tensor) {
  const Attribute value = with_context(operand.name, [&] {
    check_host_operand(tensor.spec);
    if (tensor.spec.dtype == DType::boolean && !operand.is_scalar)
      fail("got {}, but the host reads numbers", to_string(tensor.spec));
    // A position or a count past int64 is past the end of any axis, as the largest int64 is.
    return operand.is_scalar || operand.gives_dtype ? to_attribute(tensor) : saturated(tensor);
  });
  if (!attributes.emplace(operand.name, value).second) fail("{} is given twice", operand.name);
  if (operand.gives_dtype) attributes.emplace("dtype", std::string(dtype_name(tensor.spec.dtype)));
}

HostTensor to_tensor(const Attributes& attributes, std::string_view name, DType dtype) {
  Attributes listed{{std::string(name), attributes.find(name)->second}};
  Attribute& value = listed.begin()->second;
  if (const auto* text = std::get_if<std::string>(&value); text != nullptr && dtype == DType::uint64)
    return parse_uint64s(name, *text);
  if (const auto* whole = std::get_if<std::int64_t>(&value)) value = Ints{*whole};
  if (const auto* real = std::get_if<double>(&value)) value = Floats{*real};
  const Floats reals = get_floats(listed, name).value();
  const Ints wholes = is_float(dtype) ? Ints{} : get_ints(listed, name).value();
  HostTensor tensor({dtype, {std::ssize(reals)}});
  for (std::size_t i = 0; i < reals.size(); ++i) {
    tensor.set_bits(i, is_float(dtype) ? encode(dtype, reals[i]) : static_cast<std::uint64_t>(wholes[i]));
    if (!is_float(dtype) && whole_value(dtype, tensor.bits(i)) != wholes[i])
      fail("{} holds {}, which is no {}", name, wholes[i], dtype_name(dtype));
  }
  return tensor;
}

std::optional<std::uint64_t> get_element(const Attributes& attributes, std::string_view name, DType dtype) {
  if (!attributes.contains(name)) return {};
  const HostTensor tensor = to_tensor(attributes, name, dtype);
  if (tensor.spec.elements() > 1)
    fail("{} is {}, but must be one number", name, to_string(attributes.find(name)->second));
  return tensor.data.empty() ? std::nullopt : std::optional(tensor.bits(0));
}

}  // namespace wgops::ops
