#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "reference/reference.hpp"

namespace wgops::reference {

/// One operator on the CPU. Each function gets a valid request with its one output filled in, and the first
/// two are not called if that is empty.
struct Operator {
  std::string_view id;
  /// Optional: a quicker way to the whole output.
  std::function<HostTensor(const Request&, std::span<const HostTensor>)> evaluate;
  /// The output, element by element. It may refer to the inputs.
  std::function<Source(const Request&, std::span<const Source>)> source;
  /// Empty if the operator only moves data.
  std::function<Accuracy(const Request&)> accuracy = {};
};

std::vector<Operator> elementwise_operators();
std::vector<Operator> movement_operators();

/// An attribute that is one number, or a list of one, as an element's bits.
std::optional<std::uint64_t> number_of(const Request& request, std::string_view name, DType dtype);

extern const Operator kBiasAdd, kResize, kTile, kTranspose, kWhere;

}  // namespace wgops::reference
