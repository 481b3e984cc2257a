#include "kernels/roi/roi_align.hpp"

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "fusion/joins.hpp"
#include "fusion/views.hpp"
#include "ops/own_kernel.hpp"
#include "ops/terms.hpp"

namespace wgops::ops {
namespace {

/// One invocation takes all of a bin's samples.
constexpr std::int64_t kMostSamples = 128;

Terms roi_align(Decomposition& terms) {
  const Term x = terms.float_input(0);
  terms.check_rank(0, {4});
  terms.check_rank(2, {1});
  terms.check_dtype(2, {DType::int32, DType::int64});
  check_shape(terms.request, 1, {terms.input(2).extent(0), 4});
  const std::int64_t samples = std::max<std::int64_t>(terms.integer("sampling_ratio", 0), 0);
  if (samples > kMostSamples)
    fail<Unsupported>("sampling_ratio is {}, past the limit of {}", samples, kMostSamples);
  const bool centred =
      terms.word("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const Term corners = terms.float_input(1).floats() * terms.real("spatial_scale", 1) - (centred ? 0.5 : 0);
  const Term start = corners.slice(1, 0, 2);
  const Term size = corners.slice(1, 2, 2) - start;
  const Term regions = concat({start, centred ? size : node("Max", {size, size.number(1)})}, 1);
  const Term owners = clip(terms.input(2), -1, static_cast<double>(x.extent(0))).to(DType::int32);
  const Attributes attributes{
      {"bins", Ints{terms.at_least("output_height", 1, 1), terms.at_least("output_width", 1, 1)}},
      {"samples", samples},
      {"maximum", std::int64_t{terms.word("mode", {"avg", "max"}) == "max"}}};
  return {node("wgops.PoolRegions", {x.floats(), regions.stored(), owners}, attributes).to(x.dtype())};
}

/// In parts of the regions, or of the channels, that fit their bindings.
Value pooled_regions(const Call& call, const Values& operands, const Shape& result) {
  fusion::Lowering& lowering = call.lowering;
  const bool image_fits = fits_binding(*lowering.planner(), operands[0].spec.bytes());
  const std::size_t axis = image_fits && result[0] > 1 ? 0 : 1;
  if ((!image_fits || !fits_binding(*lowering.planner(), 4 * kernels::volume(result))) && result[axis] > 1) {
    Values parts;
    for (const auto& [first, count] : kernels::halves(result[axis])) {
      Values own = operands;
      for (Value& operand : axis == 0 ? std::span(own).last(2) : std::span(own).first(1))
        operand = slice(lowering, operand, axis, {first, count});
      Shape shape = result;
      shape[axis] = count;
      parts.push_back(pooled_regions(call, own, shape));
    }
    return concat(lowering, std::move(parts), axis);
  }
  const kernels::RoiAlign problem{bound_whole(lowering, operands[0], "X"),
                                  bound_whole(lowering, operands[1], "rois"),
                                  bound_whole(lowering, operands[2], "batch_indices"),
                                  operands[0].spec.shape,
                                  result,
                                  get_int(call.request.attributes, "samples").value(),
                                  get_flag(call.request.attributes, "maximum")};
  return run_kernel(call.lowering, call.inputs, {DType::float32, result},
                    [problem](kernels::Planner& planner, const kernels::View& output) {
                      plan_roi_align(planner, problem, output);
                    });
}

}  // namespace

Operators roi_operators() {
  return {{.id = "ai.onnx.RoiAlign",
           .summary = "Cuts each region into bins, and pools interpolated samples in each. An image out of "
                      "range gives zeros.",
           .dtypes = kFloatDTypes,
           .inputs = {{"X", "x", "(N, C, H, W)"},
                      {"rois", "", "(regions, 4): left, top, right and bottom"},
                      {"batch_indices", "", "(regions): each one's image"}},
           .outputs = {{"Y", "y", "(regions, C, output_height, output_width)"}},
           .attributes = {{"output_height", "integer (default 1)"},
                          {"output_width", "likewise"},
                          {"mode", "avg (default) or max"},
                          {"sampling_ratio",
                           "the samples along each side of a bin (default 0: about one for each pixel)"},
                          {"spatial_scale", "a factor on rois (default 1)"},
                          {"coordinate_transformation_mode", "half_pixel (default) or output_half_pixel"}},
           .variants = {"roi_bins"},
           .decompose = roi_align,
           .has_kernel = true},
          {.id = "wgops.PoolRegions",
           .inputs = {{"image"}, {"regions"}, {"owners"}},
           .outputs = {{"bins"}},
           .attributes = {{"bins"}, {"samples"}, {"maximum"}},
           .infer =
               [](const Request& request) {
                 const Ints bins = required_ints(request, "bins");
                 return Specs{{DType::float32,
                               {request.inputs[2].shape[0], request.inputs[0].shape[1], bins[0], bins[1]}}};
               },
           .lower =
               [](const Call& call) {
                 if (call.inputs[0].spec.elements() == 0) return Values{fusion::filled(call.result(), 0)};
                 return Values{pooled_regions(call, call.inputs, call.result().shape)};
               },
           .has_kernel = true,
           .folds = false}};
}

}  // namespace wgops::ops
