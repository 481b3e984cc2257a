#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ops/operator.hpp"
#include "reference/reference.hpp"

namespace wgops::reference {

/// An element, and how far float32 arithmetic may rightly stray from it.
struct Estimate {
  std::uint64_t bits = 0;
  double error = 0;
};

/// One output, by flat index. It may refer to the inputs, and remember what elements share.
using Estimator = std::function<Estimate(std::uint64_t)>;

/// One operator on the CPU. Each function gets a valid request with its outputs filled in, and none is asked
/// for an empty output. It has a `source` if it has one output and no long sum, and otherwise an `estimator`.
struct Operator {
  std::string_view id;
  /// Optional: a quicker way to the whole of `source`.
  std::function<HostTensor(const Request&, std::span<const HostTensor>)> evaluate;
  /// The output, element by element. It may refer to the inputs.
  std::function<Source(const Request&, std::span<const Source>)> source;
  /// Empty if the operator only moves data.
  std::function<Accuracy(const Request&)> accuracy = {};
  std::function<Estimator(const Request&, std::span<const Source>, std::size_t output)> estimator = {};
  /// Beyond what any element costs. Empty for nothing.
  std::function<Cost(const Request&)> cost = {};
};

/// What making an element costs before any sum: the calls, the index arithmetic and the rounding.
constexpr double kElementCost = 16;

/// An operator whose every element has an error of its own.
Operator estimating(std::string_view id, decltype(Operator::estimator) estimator,
                    decltype(Operator::cost) cost);

std::vector<Operator> activation_operators();
std::vector<Operator> attention_operators();
std::vector<Operator> elementwise_operators();
std::vector<Operator> gather_point_operators();
std::vector<Operator> movement_operators();
std::vector<Operator> normalization_operators();
std::vector<Operator> primitive_operators();
std::vector<Operator> product_operators();
std::vector<Operator> recurrent_operators();
std::vector<Operator> reduction_operators();
std::vector<Operator> region_operators();
std::vector<Operator> window_operators();

/// One output of any operator. The request has its `outputs` filled in, and that one is not empty.
Estimator output_estimator(const Request& request, std::span<const Source> inputs, std::size_t output);

/// An attribute that is one number, or a list of one, as an element's bits.
std::optional<std::uint64_t> number_of(const Request& request, std::string_view name, DType dtype);
/// A float attribute, which ONNX holds as a float32.
double float_attribute(const Request& request, std::string_view name, double usual);
/// The attribute `axis` of the first input, counted from the front.
std::size_t axis_attribute(const Request& request, std::int64_t usual);

extern const Operator kBiasAdd, kResize, kTile, kTranspose, kWhere;

}  // namespace wgops::reference
