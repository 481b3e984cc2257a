#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/joins.hpp"
#include "fusion/views.hpp"
#include "kernels/map/sources.hpp"
#include "kernels/reduce/scan.hpp"
#include "ops/host_operand.hpp"
#include "ops/reduce/folding.hpp"

namespace wgops::ops {
namespace {

/// What one invocation sums. A piece of any dtype divides every binding's alignment.
constexpr std::int64_t kPiece = 32;

class Scanning final : public fusion::Producer {
 public:
  Scanning(kernels::Scan scan, bool whole) : scan_(std::move(scan)), whole_(whole) {}

  bool takes(const kernels::Planner& planner, const kernels::Epilogue& epilogue) const override {
    return whole_ && epilogue.dense() && epilogue.output.element_bytes() >= 4 &&
           !axis_to_cut(planner, epilogue) &&
           has_bindings_for(planner, epilogue, kernels::Sources(planner, scan_.input.leaves).bindings());
  }

  std::int64_t run(fusion::Lowering& lowering, const kernels::Epilogue& epilogue) const override {
    plan_scan(*lowering.planner(), scan_, epilogue);
    return scan_.input.footprint();
  }

 private:
  kernels::Scan scan_;
  bool whole_;  ///< one binding holds it
};

bool fits_one_binding(const kernels::Planner& planner, const Value& x) {
  // With room for its last piece to be filled up.
  return 2 * static_cast<std::int64_t>(x.spec.bytes()) + planner.window_slack() <= planner.binding_bytes();
}

/// Along the middle axis of three. Each piece is summed by itself, and starts from the sum of those before
/// it.
Value running_sums(fusion::Lowering& lowering, Value x, bool exclusive, bool multiplies) {
  const std::string_view function = multiplies ? "mul" : "add";
  const Value neutral = fusion::filled({x.spec.dtype}, encode(x.spec.dtype, multiplies ? 1 : 0));
  const Shape shape = x.spec.shape;
  const bool whole = fits_one_binding(*lowering.planner(), x);
  if (!whole && shape[2] > 1) {
    const Value rows = reshape(transpose(lowering, x, {0, 2, 1}), {shape[0] * shape[2], shape[1], 1});
    return transpose(
        lowering,
        reshape(running_sums(lowering, rows, exclusive, multiplies), {shape[0], shape[2], shape[1]}),
        {0, 2, 1});
  }
  const std::int64_t pieces = ceil_div(shape[1], kPiece);
  const std::int64_t length =
      whole && pieces == 1 ? shape[1] : std::min<std::int64_t>(kPiece, power_at_least(shape[1]));
  const Shape padded{shape[0], pieces * length, shape[2]};
  x = surround(lowering, lowering.keep(x), {0, 0, 0}, padded, neutral);
  if (!whole || axis_to_cut(*lowering.planner(), x.expression)) {
    // A copy of its own starts a buffer, so that no piece lies across a seam.
    x = lowering.materialize(apply(lowering, function, x.spec, {x, neutral}));
  }
  x = reshape(x, {shape[0], pieces, length, shape[2]});
  kernels::Scan scan{x.expression, {shape[0] * pieces, length, shape[2]}, exclusive, multiplies};
  scan.input.simplify();
  std::optional<Value> before;
  if (pieces > 1)
    before = lowering.keep(running_sums(
        lowering,
        reshape(fold_axes(lowering, x, {2}, {multiplies ? kernels::Fold::mul : kernels::Fold::add}),
                {shape[0], pieces, shape[2]}),
        true, multiplies));
  Value sums = lowering.produce(std::make_shared<Scanning>(std::move(scan), whole), x.spec, x.trace);
  if (before)
    sums = apply(lowering, function, x.spec, {sums, reshape(*before, {shape[0], pieces, 1, shape[2]})});
  return slice(lowering, reshape(sums, padded), 1, {0, shape[1]});
}

std::size_t summed_axis(const Request& request) {
  const std::optional<std::uint64_t> axis = get_element(request.attributes, "axis", DType::int64);
  if (!axis) fail("axis is missing");
  return resolve_axis("axis", static_cast<std::int64_t>(*axis), request.inputs[0].shape.size());
}

Specs infer_cumsum(const Request& request) {
  if (is_float(request.inputs[0].dtype)) check_float(request, 0);
  if (request.inputs[0].dtype == DType::boolean) fail("x is bool, but must be numbers");
  summed_axis(request);
  for (const std::string_view flag : {"exclusive", "reverse"}) get_flag(request.attributes, flag);
  return request.inputs;
}

template <bool kMultiplies>
Values lower_cumsum(const Call& call) {
  fusion::Lowering& lowering = call.lowering;
  const auto& [dtype, shape] = call.result();
  const auto axis = shape.begin() + static_cast<std::ptrdiff_t>(summed_axis(call.request));
  const auto turned = [&](const Value& value) {
    return get_flag(call.request.attributes, "reverse") ? slice(lowering, value, 1, {*axis - 1, *axis, -1})
                                                        : value;
  };
  const Value x = reshape(call.inputs[0], {kernels::volume({shape.begin(), axis}), *axis,
                                           kernels::volume({axis + 1, shape.end()})});
  const Value sums = running_sums(lowering, turned(as_dtype(lowering, x, widened(dtype))),
                                  get_flag(call.request.attributes, "exclusive"), kMultiplies);
  return {reshape(as_dtype(lowering, turned(sums), dtype), shape)};
}

}  // namespace

Operators cumsum_operators() {
  const Operator sums{
      .id = "ai.onnx.CumSum",
      .summary = "Running sums along one axis. Floats are summed in float32, and integers wrap.",
      .dtypes = "float32, float16, bfloat16 and integers",
      .inputs = {{"x", "", "any rank but 0"}},
      .outputs = {{"y", "", "the shape of x"}},
      .attributes = {{"axis", "integer", true},
                     {"exclusive", "1 leaves each element out of its own sum (default 0)"},
                     {"reverse", "1 sums from the end (default 0)"}},
      .variants = {"scan_serial"},
      .infer = infer_cumsum,
      .lower = lower_cumsum<false>,
      .has_kernel = true,
      .folds = false};
  Operator products = sums;
  products.id = "ai.onnx.CumProd";
  products.summary = "As CumSum, with products for sums.";
  products.lower = lower_cumsum<true>;
  return {sums, products};
}

}  // namespace wgops::ops
