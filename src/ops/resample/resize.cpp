#include "ops/resample/resize.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/common.hpp"
#include "ops/resample/resampling.hpp"

namespace wgops::ops {
namespace {

template <class... Words>
constexpr auto words(Words... all) {
  return std::array<std::string_view, sizeof...(all)>{all...};
}

// In the order of their enums; the first is the default.
constexpr auto kInterpolations = words("nearest", "linear", "cubic");
constexpr auto kCoordinateModes =
    words("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
          "tf_crop_and_resize", "tf_half_pixel_for_nn");
constexpr auto kNearestModes = words("round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "legacy");
constexpr auto kPolicies = words("stretch", "not_larger", "not_smaller");
constexpr auto kRoundings = words("half_to_even", "truncate");

constexpr auto kMaxExtent = static_cast<std::int64_t>(kMaxTensorBytes);

/// The positions that `scales`, `sizes` and `roi` speak of, in their order.
Ints named_axes(const Request& request) {
  const auto rank = std::ssize(request.inputs[0].shape);
  const Ints given = get_ints(request.attributes, "axes").value_or(Ints{});
  Ints axes;
  for (const std::int64_t axis : given) {
    if (axis < -rank || axis >= rank) fail("axes {} holds {}, but x has rank {}", given, axis, rank);
    const std::int64_t position = axis < 0 ? axis + rank : axis;
    if (std::ranges::count(axes, position) > 0) fail("axes {} names axis {} twice", given, position);
    axes.push_back(position);
  }
  if (given.empty()) {
    axes.resize(rank);
    std::iota(axes.begin(), axes.end(), 0);
  }
  return axes;
}

void set_scale(ResizeAxis& axis, std::int64_t numerator, std::int64_t denominator) {
  if (numerator == 0 || denominator == 0) return;
  const std::int64_t common = std::gcd(numerator, denominator);
  axis.scale_numerator = numerator / common;
  axis.scale_denominator = denominator / common;
}

/// `declared` is the length that the caller expects, or -1.
void apply_scale(ResizeAxis& axis, float scale, std::int64_t declared) {
  if (scale == 1) return;
  const float product = static_cast<float>(axis.in) * scale;
  if (product > static_cast<float>(kMaxExtent)) {
    fail<Unsupported>("scales holds {}, which makes length {} longer than {}", scale, axis.in, kMaxExtent);
  }
  axis.out = static_cast<std::int64_t>(product);
  if (axis.out == 0) return;

  int exponent = 0;
  const auto mantissa = static_cast<std::int64_t>(std::ldexp(std::frexp(scale, &exponent), 24));
  exponent -= 24;
  set_scale(axis, mantissa << std::max(exponent, 0), std::int64_t{1} << std::max(-exponent, 0));
  if (declared == static_cast<__int128>(axis.in) * axis.scale_numerator / axis.scale_denominator) {
    axis.out = declared;
  }
  if (static_cast<double>(product) == static_cast<double>(axis.out)) set_scale(axis, axis.out, axis.in);
}

void apply_scales(ResizeSpec& spec, const Ints& axes, const Floats& scales, const Shape* declared) {
  if (scales.size() != axes.size()) fail("scales {} must have {} values", scales, axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto scale = static_cast<float>(scales[i]);
    if (!std::isfinite(scale) || scale <= 0) {
      fail("scales {} holds {}, but a scale must be positive and finite", scales, scales[i]);
    }
    apply_scale(spec.axes[axes[i]], scale, declared != nullptr ? (*declared)[axes[i]] : -1);
  }
}

void apply_sizes(ResizeSpec& spec, const Ints& axes, const Ints& sizes, AspectPolicy policy) {
  if (sizes.size() != axes.size()) fail("sizes {} must have {} values", sizes, axes.size());
  ResizeAxis common{.in = 0};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    ResizeAxis& axis = spec.axes[axes[i]];
    if (sizes[i] < 0) fail("sizes {} holds the negative length {}", sizes, sizes[i]);
    if (sizes[i] > kMaxExtent) fail<Unsupported>("sizes {} holds a length past {}", sizes, kMaxExtent);
    axis.out = sizes[i];
    set_scale(axis, axis.out, axis.in);
    const bool smaller =
        static_cast<__int128>(axis.out) * common.in < static_cast<__int128>(common.out) * axis.in;
    if (axis.in > 0 && (common.in == 0 || smaller == (policy == AspectPolicy::not_larger))) common = axis;
  }
  if (policy == AspectPolicy::stretch || common.in == 0) return;
  for (const std::int64_t position : axes) {
    ResizeAxis& axis = spec.axes[position];
    const __int128 out = (static_cast<__int128>(2) * axis.in * common.out + common.in) / common.in / 2;
    if (out > kMaxExtent) fail<Unsupported>("sizes {} gives a length past {}", sizes, kMaxExtent);
    axis.out = static_cast<std::int64_t>(out);
    set_scale(axis, common.out, common.in);
  }
}

void apply_roi(ResizeSpec& spec, const Ints& axes, const Floats& roi) {
  if (roi.size() != 2 * axes.size()) fail("roi {} must have {} values", roi, 2 * axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    ResizeAxis& axis = spec.axes[axes[i]];
    axis.roi_start = static_cast<float>(roi[i]);
    axis.roi_end = static_cast<float>(roi[i + axes.size()]);
    if (!std::isfinite(axis.roi_start) || !std::isfinite(axis.roi_end)) fail("roi {} must be finite", roi);
  }
}

void settle_lengths(ResizeSpec& spec, const Request& request) {
  const Attributes& attributes = request.attributes;
  const Ints axes = named_axes(request);
  const Floats scales = get_floats(attributes, "scales").value_or(Floats{});
  Ints sizes = get_ints(attributes, "sizes").value_or(Ints{});
  const auto policy = static_cast<AspectPolicy>(get_word(attributes, "keep_aspect_ratio_policy", kPolicies));
  const Shape* declared = request.outputs.empty() ? nullptr : &request.outputs[0].shape;
  if (declared != nullptr && declared->size() != spec.axes.size()) {
    fail("y has shape {}, but x has rank {}", *declared, spec.axes.size());
  }

  if (!scales.empty() && !sizes.empty()) fail("give scales {} or sizes {}, not both", scales, sizes);
  if (scales.empty() && sizes.empty() && !axes.empty()) {
    if (declared == nullptr) fail("give scales or sizes");
    for (const std::int64_t axis : axes) sizes.push_back((*declared)[axis]);
  }
  if (scales.empty()) {
    apply_sizes(spec, axes, sizes, policy);
  } else {
    apply_scales(spec, axes, scales, declared);
  }

  const Floats roi = get_floats(attributes, "roi").value_or(Floats{});
  if (spec.coordinates == CoordinateMode::tf_crop_and_resize && !roi.empty()) apply_roi(spec, axes, roi);
}

Specs infer_resize(const Request& request) {
  TensorSpec y{request.inputs[0].dtype};
  for (const ResizeAxis& axis : resize_spec(request).axes) y.shape.push_back(axis.out);
  if (request.inputs[0].elements() == 0 && y.elements() > 0) {
    fail("x is {}, which has no element to make sizes {} from", to_string(request.inputs[0]), y.shape);
  }
  return {y};
}

Values lower_resize(const Call& call) {
  return {resample(call.lowering, call.inputs[0], resize_spec(call.request), call.result())};
}

}  // namespace

ResizeSpec resize_spec(const Request& request) {
  const Attributes& attributes = request.attributes;
  const TensorSpec& x = request.inputs[0];
  ResizeSpec spec{
      .mode = static_cast<Interpolation>(get_word(attributes, "mode", kInterpolations)),
      .coordinates = static_cast<CoordinateMode>(
          get_word(attributes, "coordinate_transformation_mode", kCoordinateModes)),
      .nearest_mode = static_cast<NearestMode>(get_word(attributes, "nearest_mode", kNearestModes)),
      .integer_rounding = static_cast<IntegerRounding>(get_word(attributes, "integer_rounding", kRoundings)),
      .antialias = get_flag(attributes, "antialias"),
      .exclude_outside = get_flag(attributes, "exclude_outside"),
      .cubic_coeff_a = static_cast<float>(get_float(attributes, "cubic_coeff_a").value_or(-0.75)),
      .extrapolation_value = static_cast<float>(get_float(attributes, "extrapolation_value").value_or(0)),
  };
  if (!std::isfinite(spec.cubic_coeff_a)) fail("cubic_coeff_a is {}, but must be finite", spec.cubic_coeff_a);
  if (spec.mode == Interpolation::nearest) {
    if (spec.antialias) fail("antialias is 1, which needs mode linear or cubic, not nearest");
  } else if (x.dtype != DType::float32 && (dtype_size(x.dtype) > 2 || x.dtype == DType::boolean)) {
    fail<Unsupported>("x is {}, but mode {} takes float32, float16, bfloat16 and 8- and 16-bit integers",
                      dtype_name(x.dtype), kInterpolations[static_cast<std::size_t>(spec.mode)]);
  }
  for (const std::int64_t extent : x.shape) spec.axes.push_back({.in = extent, .out = extent});
  settle_lengths(spec, request);
  return spec;
}

Attributes resize_attributes(const ResizeOptions& options) {
  const auto word = [](const auto& all, auto value) {
    return std::string(all.at(static_cast<std::size_t>(value)));
  };
  return {
      {"sizes", options.sizes},
      {"scales", options.scales},
      {"axes", options.axes},
      {"roi", options.roi},
      {"mode", word(kInterpolations, options.mode)},
      {"coordinate_transformation_mode", word(kCoordinateModes, options.coordinate_transformation_mode)},
      {"nearest_mode", word(kNearestModes, options.nearest_mode)},
      {"keep_aspect_ratio_policy", word(kPolicies, options.keep_aspect_ratio_policy)},
      {"integer_rounding", word(kRoundings, options.integer_rounding)},
      {"antialias", std::int64_t{options.antialias}},
      {"exclude_outside", std::int64_t{options.exclude_outside}},
      {"cubic_coeff_a", double{options.cubic_coeff_a}},
      {"extrapolation_value", double{options.extrapolation_value}},
  };
}

Operators resize_operators() {
  return {{
      .id = "ai.onnx.Resize",
      .summary = "Resamples any set of axes: nearest, linear or cubic, with or without antialiasing.",
      .dtypes = "nearest: all; linear and cubic: float32, float16, bfloat16, int8, uint8, int16, uint16",
      .inputs = {{"x", "X", "any rank"}},
      .outputs = {{"y", "Y", "the dtype and rank of x"}},
      .attributes =
          {
              {"roi", "floats: every start, then every end, for tf_crop_and_resize (default 0 to 1)", true},
              {"scales", "floats: one for each of axes", true},
              {"sizes", "integers: one for each of axes; with neither, the declared output gives them", true},
              {"axes", "integers: the axes that roi, scales and sizes speak of (default all)"},
              {"mode", "nearest (default), linear or cubic"},
              {"coordinate_transformation_mode",
               "half_pixel (default), half_pixel_symmetric, pytorch_half_pixel, align_corners, asymmetric, "
               "tf_crop_and_resize or tf_half_pixel_for_nn"},
              {"nearest_mode", "round_prefer_floor (default), round_prefer_ceil, floor, ceil or legacy"},
              {"antialias", "1 widens the filter when shrinking (default 0)"},
              {"exclude_outside", "1 drops taps outside the input instead of clamping them (default 0)"},
              {"cubic_coeff_a", "float (default -0.75)"},
              {"extrapolation_value",
               "float: the value of samples outside the input when cropping (default 0)"},
              {"keep_aspect_ratio_policy", "stretch (default), not_larger or not_smaller"},
              {"integer_rounding", "half_to_even (default) or truncate"},
          },
      .variants = {"resample_march", "resample_tile", "resample_channels", "resample_gather",
                   "resample_passes"},
      .infer = infer_resize,
      .lower = lower_resize,
      .has_kernel = true,
      .folds = false,
  }};
}

}  // namespace wgops::ops
