#include "ops/resample/resize.hpp"

#include <algorithm>
#include <cmath>

#include "core/dtype.hpp"
#include "core/shape.hpp"
#include "reference/convert.hpp"
#include "reference/index_map.hpp"
#include "reference/operator.hpp"
#include "reference/resize_taps.hpp"

namespace wgops::reference {
namespace {

using Values = std::vector<double>;
using TapTable = std::vector<std::vector<Tap>>;

/// The one value that changes nothing when added to, not even -0.
constexpr double kEmptySum = -0.0;

IndexMap nearest_map(const ResizeSpec& spec, const Shape& input) {
  const Ints strides = dense_strides(input);
  IndexMap map;
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    map.add_axis(spec.axes[axis].out, [spec, axis, stride = strides[axis]](std::int64_t i) {
      const std::vector<Tap> taps = resize_taps(spec, spec.axes[axis], i);
      return taps.empty() ? IndexMap::kOutside : taps[0].index * stride;
    });
  }
  return map;
}

/// A filtered value, made ready for `encode`.
double settle(const ResizeSpec& spec, DType dtype, double value) {
  const double single = static_cast<float>(value);
  if (spec.integer_rounding != IntegerRounding::truncate || !is_integer(dtype)) return single;
  const double whole = std::nearbyint(single);
  return std::abs(single - whole) <= 0.001 ? whole : std::trunc(single);
}

/// Resizes the middle axis of `x`, whose shape is (anything, `length`, `inner`).
void filter_axis(const Values& x, std::size_t length, std::size_t inner, const TapTable& table, Values& y) {
  y.assign(x.size() / length * table.size(), kEmptySum);
  double* row = y.data();
  for (std::size_t block = 0; block < x.size(); block += length * inner) {
    for (const std::vector<Tap>& taps : table) {
      for (const Tap& tap : taps) {
        const double* from = &x[block + tap.index * inner];
        for (std::size_t i = 0; i < inner; ++i) row[i] += tap.weight * from[i];
      }
      row += inner;
    }
  }
}

/// Overwrites the rows of `y`, whose shape is (anything, `table.size()`, `inner`), that have no taps.
void extrapolate(const TapTable& table, std::size_t inner, double value, Values& y) {
  for (std::size_t i = 0; i < table.size(); ++i) {
    if (!table[i].empty()) continue;
    for (std::size_t row = i * inner; row < y.size(); row += table.size() * inner)
      std::fill_n(&y[row], inner, value);
  }
}

HostTensor filtered(const ResizeSpec& spec, const HostTensor& x, const TensorSpec& output) {
  std::vector<std::size_t> passes;
  std::vector<TapTable> tables(spec.axes.size());
  std::size_t planes = 1;
  for (std::size_t axis = 0; axis < spec.axes.size(); ++axis) {
    if (spec.axes[axis].resized()) {
      passes.push_back(axis);
      for (std::int64_t i = 0; i < spec.axes[axis].out; ++i) {
        tables[axis].push_back(resize_taps(spec, spec.axes[axis], i));
      }
    } else if (passes.empty()) {
      planes *= spec.axes[axis].in;
    }
  }
  if (passes.empty()) return x;
  // Shrinking first keeps every intermediate within the larger of the input and the output.
  std::ranges::stable_partition(passes,
                                [&](std::size_t axis) { return spec.axes[axis].out < spec.axes[axis].in; });

  HostTensor y(output);
  Values values;
  Values next;
  for (std::size_t plane = 0; plane < planes; ++plane) {
    values.resize(x.spec.elements() / planes);
    decode_run(output.dtype, &x.data[x.data.size() / planes * plane], values);
    Shape shape = x.spec.shape;
    for (const std::size_t axis : passes) {
      filter_axis(values, shape[axis], dense_strides(shape)[axis], tables[axis], next);
      values.swap(next);
      shape[axis] = spec.axes[axis].out;
    }
    for (double& value : values) value = settle(spec, output.dtype, value);
    for (const std::size_t axis : passes) {
      extrapolate(tables[axis], dense_strides(shape)[axis], spec.extrapolation_value, values);
    }
    encode_run(output.dtype, values, &y.data[y.data.size() / planes * plane]);
  }
  return y;
}

/// The sum over every combination of one tap from each axis, from `axis` on.
double weighted_sum(const TensorSpec& spec, const Source& x, const TapTable& by_axis, std::size_t axis,
                    std::uint64_t index) {
  if (axis == by_axis.size()) return decode(spec.dtype, x(index));
  double sum = kEmptySum;
  for (const Tap& tap : by_axis[axis]) {
    sum += tap.weight * weighted_sum(spec, x, by_axis, axis + 1, index * spec.shape[axis] + tap.index);
  }
  return sum;
}

HostTensor whole_resize(const Request& request, std::span<const HostTensor> inputs) {
  const ResizeSpec spec = ops::resize_spec(request);
  const TensorSpec& y = request.outputs[0];
  if (spec.mode != Interpolation::nearest) return filtered(spec, inputs[0], y);
  return nearest_map(spec, inputs[0].spec.shape)
      .gather(inputs[0], y, encode(y.dtype, spec.extrapolation_value));
}

Source resize_by_element(const Request& request, std::span<const Source> inputs) {
  const ResizeSpec spec = ops::resize_spec(request);
  const TensorSpec& x = request.inputs[0];
  const std::uint64_t outside = encode(x.dtype, spec.extrapolation_value);
  if (spec.mode == Interpolation::nearest || std::ranges::none_of(spec.axes, &ResizeAxis::resized)) {
    return [map = nearest_map(spec, x.shape), inputs, outside](std::uint64_t index) {
      return map.element(inputs[0], index, outside);
    };
  }
  return [spec, x, inputs, outside](std::uint64_t index) {
    TapTable by_axis(spec.axes.size());
    for (std::size_t axis = by_axis.size(); axis-- > 0; index /= spec.axes[axis].out) {
      by_axis[axis] =
          resize_taps(spec, spec.axes[axis], static_cast<std::int64_t>(index % spec.axes[axis].out));
      if (by_axis[axis].empty()) return outside;
    }
    return encode(x.dtype, settle(spec, x.dtype, weighted_sum(x, inputs[0], by_axis, 0, 0)));
  };
}

/// Each axis adds a few roundings for its weights and a random walk for its sum. Negative lobes amplify both.
Accuracy resize_accuracy(const Request& request) {
  const ResizeSpec spec = ops::resize_spec(request);
  if (spec.mode == Interpolation::nearest) return {};
  const bool cubic = spec.mode == Interpolation::cubic;
  double roundings = 1;
  double gain = 1;
  for (const ResizeAxis& axis : spec.axes) {
    if (!axis.resized()) continue;
    const double step =
        static_cast<double>(axis.scale_denominator) / static_cast<double>(axis.scale_numerator);
    roundings += 6 + std::sqrt((cubic ? 4 : 2) * (spec.antialias ? std::max(step, 1.0) : 1));
    if (cubic) gain *= 1 + std::abs(spec.cubic_coeff_a) / 2;
  }
  return {.moves = false, .of_inputs = roundings * gain * 0x1p-23};
}

}  // namespace

const Operator kResize{"ai.onnx.Resize", whole_resize, resize_by_element, resize_accuracy};

}  // namespace wgops::reference
