// Softmax and the normalizations: every element is scaled by what its row shares.
#include <algorithm>

#include "core/attributes.hpp"
#include "core/shape.hpp"
#include "reference/index_map.hpp"
#include "reference/sums.hpp"

namespace wgops::reference {
namespace {

Rows softmax_rows(const Request& request) {
  const Shape& shape = request.inputs[0].shape;
  const bool coerced = get_flag(request.attributes, "coerce_2d");
  const std::size_t axis = axis_attribute(request, coerced ? 1 : -1);
  return rows_along(shape, axis, coerced ? shape.size() : axis + 1);
}

template <bool Logarithm>
Estimator softmax(const Request& request, std::span<const Source> inputs, std::size_t /*output*/) {
  const Rows rows = softmax_rows(request);
  const Numbers x(request, inputs, 0);
  return [=, shared = once_a_row([=](std::uint64_t row) { return exponentials(x, rows, row); }),
          dtype = request.outputs[0].dtype](std::uint64_t index) {
    const auto [largest, sum, error] = shared(rows.kept.number(index));
    const double below = x[static_cast<std::int64_t>(index)] - largest;
    if (Logarithm) {
      return rounded(dtype, below - std::log(sum),
                     error + logarithm_error(std::log(sum)) + 2 * kRounding * std::abs(below));
    }
    const double share = std::exp(below) / sum;
    return rounded(dtype, share, share * (error + exponential_error(below) + 8 * kRounding));
  };
}

/// A row's mean and variance, each with its error.
struct Moments {
  double mean = 0;
  double variance = 0;
  double mean_error = 0;
  double variance_error = 0;

  double inverse_deviation(double epsilon) const { return 1 / std::sqrt(variance + epsilon); }
  /// As a share of it.
  double inverse_deviation_error(double epsilon) const {
    return variance_error / (variance + epsilon) / 2 + 8 * kRounding;
  }
};

/// Without `centred` the mean counts as 0.
Moments moments_of(const Numbers& x, const Rows& rows, std::uint64_t row, bool centred) {
  const auto count = static_cast<double>(rows.along.count());
  Moments moments;
  if (centred) {
    Sum sum;
    rows.for_each_in(row, [&](std::int64_t i) { sum.add(x[i]); });
    moments.mean = sum.value() / count;
    moments.mean_error = sum.error() / count + 4 * kRounding * std::abs(moments.mean);
  }
  Sum squares;
  rows.for_each_in(row, [&](std::int64_t i) { squares.add((x[i] - moments.mean) * (x[i] - moments.mean)); });
  moments.variance = squares.value() / count;
  // Parts that are merged have means of their own, each rounded.
  moments.variance_error = squares.error() / count + moments.mean_error * moments.mean_error +
                           8 * kRounding * std::abs(moments.mean) * std::sqrt(moments.variance);
  return moments;
}

Estimate normalized(DType dtype, double x, const Moments& moments, double epsilon, double scale,
                    double bias) {
  const double factor = moments.inverse_deviation(epsilon) * scale;
  const double scaled = (x - moments.mean) * factor;
  // A kernel may fold the mean into the bias, and then rounds terms of the mean's size.
  const double shift_error = moments.mean_error + 4 * kRounding * std::abs(moments.mean);
  return rounded(dtype, scaled + bias,
                 shift_error * std::abs(factor) +
                     std::abs(scaled) * (moments.inverse_deviation_error(epsilon) + 4 * kRounding) +
                     2 * kRounding * std::abs(bias));
}

double epsilon_of(const Request& request) { return float_attribute(request, "epsilon", 1e-5); }

Rows layer_rows(const Request& request) {
  return rows_along(request.inputs[0].shape, axis_attribute(request, -1), request.inputs[0].shape.size());
}

template <bool Centred>
Estimator layer_normalization(const Request& request, std::span<const Source> inputs, std::size_t output) {
  const Shape& shape = request.inputs[0].shape;
  const Rows rows = layer_rows(request);
  const Numbers x(request, inputs, 0);
  const auto shared = once_a_row([=](std::uint64_t row) { return moments_of(x, rows, row, Centred); });
  const DType dtype = request.outputs[output].dtype;
  const double epsilon = epsilon_of(request);
  if (output > 0) {
    return [=](std::uint64_t row) {
      const Moments& moments = shared(row);
      if (output == 1) return rounded(dtype, moments.mean, moments.mean_error);
      const double inverse = moments.inverse_deviation(epsilon);
      return rounded(dtype, inverse, inverse * moments.inverse_deviation_error(epsilon));
    };
  }
  return [=, scale = Numbers(request, inputs, 1), scale_map = broadcast_map(request.inputs[1].shape, shape),
          bias = Numbers(request, inputs, 2),
          bias_map = broadcast_map(ops::is_given(request, 2) ? request.inputs[2].shape : Shape{}, shape)](
             std::uint64_t index) {
    return normalized(dtype, x[static_cast<std::int64_t>(index)], shared(rows.kept.number(index)), epsilon,
                      scale[scale_map.index(index)], bias[bias_map.index(index)]);
  };
}

/// The first input as (batch, channels, plane).
Shape planes_of(const Request& request) {
  Shape shape = request.inputs[0].shape;
  shape.resize(std::max<std::size_t>(shape.size(), 3), 1);
  for (; shape.size() > 3; shape.pop_back()) shape[2] *= shape.back();
  return shape;
}

/// InstanceNormalization has a group for each channel.
Rows group_rows(const Request& request) {
  const Shape planes = planes_of(request);
  const std::int64_t groups = get_int(request.attributes, "num_groups").value_or(planes[1]);
  return rows_along({planes[0], groups, planes[1] / std::max<std::int64_t>(groups, 1) * planes[2]}, 2, 3);
}

Estimator group_normalization(const Request& request, std::span<const Source> inputs,
                              std::size_t /*output*/) {
  const Rows rows = group_rows(request);
  const Numbers x(request, inputs, 0);
  // Before opset 21 the channels of a group share one scale and one bias.
  const auto scales = static_cast<std::int64_t>(request.inputs[1].elements());
  return [=, shared = once_a_row([=](std::uint64_t row) { return moments_of(x, rows, row, true); }),
          scale = Numbers(request, inputs, 1), bias = Numbers(request, inputs, 2),
          run = planes_of(request)[1] / scales * planes_of(request)[2], epsilon = epsilon_of(request),
          dtype = request.outputs[0].dtype](std::uint64_t index) {
    const auto at = static_cast<std::int64_t>(index);
    return normalized(dtype, x[at], shared(rows.kept.number(index)), epsilon, scale[at / run % scales],
                      bias[at / run % scales]);
  };
}

Estimator batch_normalization(const Request& request, std::span<const Source> inputs,
                              std::size_t /*output*/) {
  return [x = Numbers(request, inputs, 0), scale = Numbers(request, inputs, 1),
          bias = Numbers(request, inputs, 2), mean = Numbers(request, inputs, 3),
          variance = Numbers(request, inputs, 4), planes = planes_of(request), epsilon = epsilon_of(request),
          dtype = request.outputs[0].dtype](std::uint64_t index) {
    const auto at = static_cast<std::int64_t>(index);
    const std::int64_t channel = at / planes[2] % planes[1];
    return normalized(dtype, x[at], {mean[channel], variance[channel]}, epsilon, scale[channel],
                      bias[channel]);
  };
}

Estimator local_response(const Request& request, std::span<const Source> inputs, std::size_t /*output*/) {
  return [x = Numbers(request, inputs, 0), planes = planes_of(request),
          size = get_int(request.attributes, "size").value_or(1),
          alpha = float_attribute(request, "alpha", 1e-4), beta = float_attribute(request, "beta", 0.75),
          bias = float_attribute(request, "bias", 1), dtype = request.outputs[0].dtype](std::uint64_t index) {
    const auto at = static_cast<std::int64_t>(index);
    const std::int64_t channel = at / planes[2] % planes[1];
    Sum squares;
    for (std::int64_t other = std::max<std::int64_t>(channel - (size - 1) / 2, 0);
         other <= std::min(channel + size / 2, planes[1] - 1); ++other) {
      const double neighbour = x[at + (other - channel) * planes[2]];
      squares.add(neighbour * neighbour);
    }
    const double weight = alpha / static_cast<double>(size);
    const double base = bias + weight * squares.value();
    const double y = x[at] / std::pow(base, beta);
    const double log_error = std::abs(weight / base) * squares.error() + logarithm_error(std::log(base));
    return rounded(dtype, y,
                   std::abs(y) * (std::abs(beta) * log_error + exponential_error(beta * std::log(base))));
  };
}

Cost local_response_cost(const Request& request) {
  const auto terms =
      static_cast<double>(std::min(get_int(request.attributes, "size").value_or(1), planes_of(request)[1])) +
      3 * kExponentialCost;
  return {terms * static_cast<double>(request.inputs[0].elements()), terms};
}

Operator by_rows(std::string_view id, decltype(Operator::estimator) estimator,
                 Rows (*rows_of)(const Request&), double term_cost) {
  return estimating(id, std::move(estimator), [=](const Request& request) {
    const Axes along = rows_of(request).along;
    return Cost{2 * term_cost * static_cast<double>(request.inputs[0].elements()),
                term_cost * static_cast<double>(along.count()), static_cast<double>(along.run())};
  });
}

}  // namespace

std::vector<Operator> normalization_operators() {
  return {
      by_rows("ai.onnx.Softmax", softmax<false>, softmax_rows, kExponentialCost),
      by_rows("ai.onnx.LogSoftmax", softmax<true>, softmax_rows, kExponentialCost),
      by_rows("ai.onnx.LayerNormalization", layer_normalization<true>, layer_rows, 2),
      by_rows("ai.onnx.RMSNormalization", layer_normalization<false>, layer_rows, 1),
      by_rows("ai.onnx.InstanceNormalization", group_normalization, group_rows, 2),
      by_rows("ai.onnx.GroupNormalization", group_normalization, group_rows, 2),
      estimating("ai.onnx.BatchNormalization", batch_normalization, {}),
      estimating("ai.onnx.LRN", local_response, local_response_cost),
  };
}

}  // namespace wgops::reference
