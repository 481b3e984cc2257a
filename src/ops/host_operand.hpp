#pragma once

#include <string>

#include "core/host_tensor.hpp"
#include "ops/operator.hpp"

namespace wgops::ops {

/// The most elements that an operand read on the host may have.
inline constexpr std::uint64_t kMaxHostOperandElements = 1024;

/// Null unless the host reads an operand of this name, such as `repeats`.
const AttributeInfo* find_host_operand(const Operator& op, std::string_view name);

/// Throws unless the spec is that of a short list of numbers.
void check_host_operand(const TensorSpec& spec);
/// The values of such a tensor, as Ints or Floats. uint64s that Ints cannot hold become a string of decimal
/// numbers with a space between them.
Attribute to_attribute(const HostTensor& tensor);
/// Adds them to `attributes`. Throws if the name is there already.
void add_host_operand(Attributes& attributes, const AttributeInfo& operand, const HostTensor& tensor);

/// An attribute's numbers as a tensor of rank 1. Floats are rounded; an integer that does not fit is an
/// error.
HostTensor to_tensor(const Attributes& attributes, std::string_view name, DType dtype);
/// The bits of its one number, if it is given and is no empty list.
std::optional<std::uint64_t> get_element(const Attributes& attributes, std::string_view name, DType dtype);

}  // namespace wgops::ops
