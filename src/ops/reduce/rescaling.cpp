// Operators that scale or mark each element by a reduction of its row.
#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "ops/terms.hpp"

namespace wgops::ops {
namespace {

Terms hardmax(Decomposition& terms) {
  const Term x = terms.float_input(0);
  const auto axis = static_cast<std::int64_t>(first_input_axis(terms.request, -1));
  if (x.elements() == 0) return {x};
  const std::int64_t end = terms.flag("coerce_2d") ? x.rank() : axis + 1;
  const Term rows = x.reshape({x.volume(0, axis), x.volume(axis, end), x.volume(end, x.rank())});
  const Term best = node("ArgMax", {rows}, {{"axis", 1}}).to(DType::int32);
  return {where(equal(best, terms.iota(rows.extent(1)).along(0, 2)), x.number(1), 0).reshape(x.shape())};
}

Terms lp_normalization(Decomposition& terms) {
  const Term x = terms.float_input(0).floats();
  const std::int64_t p = terms.integer("p", 2);
  if (p != 1 && p != 2) fail("p is {}, but must be 1 or 2", p);
  const auto axis = static_cast<std::int64_t>(first_input_axis(terms.request, -1));
  const Term norm = x.reduce(p == 1 ? "ReduceL1" : "ReduceL2", {axis}, true).stored();
  return {where(equal(norm, norm.number(0)), x.number(0), x / norm).to(terms.input(0).dtype())};
}

Terms mean_variance_normalization(Decomposition& terms) {
  const Term x = terms.float_input(0).floats();
  const Ints axes = get_ints(terms.request.attributes, "axes").value_or(Ints{0, 2, 3});
  resolve_axes("axes", axes, x.shape().size());
  const Term centered = x - x.reduce("ReduceMean", axes, true).stored();
  const Term deviation =
      node("Sqrt", {(centered * centered).reduce("ReduceMean", axes, true)}) + terms.real("epsilon", 1e-9);
  return {(centered / deviation.stored()).to(terms.input(0).dtype())};
}

Terms bias_softmax(Decomposition& terms) {
  const Term x = terms.float_input(0);
  check_same_dtype(terms.request);
  const auto axis = static_cast<std::int64_t>(first_input_axis(terms.request, 1));
  if (x.elements() == 0) return {x};
  const std::int64_t length = x.volume(axis, x.rank());
  const std::int64_t rows = terms.input(1).elements() / length;
  if (rows == 0 || rows * length != terms.input(1).elements() || x.volume(0, axis) % rows != 0)
    fail("bias is {}, which does not repeat to fill data {}", terms.input(1).shape(), x.shape());
  const bool inner = terms.flag("is_inner_broadcast");
  const Term scores = x.floats().reshape(inner ? Shape{rows, -1, length} : Shape{-1, rows, length}) +
                      terms.input(1).floats().reshape(inner ? Shape{rows, 1, length} : Shape{rows, length});
  return {node("Softmax", {scores}).to(x.dtype()).reshape(x.shape())};
}

}  // namespace

Operators rescaling_operators() {
  const AttributeInfo axis{"axis", "integer (default -1)"};
  const auto row = [](std::string_view id, std::string_view summary, std::vector<AttributeInfo> attributes,
                      Terms (*decompose)(Decomposition&)) {
    return Operator{.id = id,
                    .summary = summary,
                    .dtypes = kFloatDTypes,
                    .inputs = {{"input", "X", "any rank but 0"}},
                    .outputs = {{"output", "Y", "the shape of input"}},
                    .attributes = std::move(attributes),
                    .variants = {"reduce_rows", "reduce_columns"},
                    .decompose = decompose,
                    .has_kernel = true};
  };
  Operator biased =
      row("com.microsoft.BiasSoftmax", "The Softmax of data + bias, over all axes from one on.",
          {{"axis", "integer (default 1)"},
           {"is_inner_broadcast", "1 gives neighbouring rows one row of bias, and 0 repeats all of it"}},
          bias_softmax);
  biased.inputs = {{"data", "", "any rank but 0"}, {"bias", "", "some whole rows"}};
  biased.outputs = {{"output", "", "the shape of data"}};
  return {row("ai.onnx.Hardmax", "1 at the first of the greatest along an axis, and 0 elsewhere.",
              {axis, {"coerce_2d", "as in Softmax"}}, hardmax),
          row("ai.onnx.LpNormalization", "Divides by the norm along an axis. A norm of 0 gives zeros.",
              {axis, {"p", "1 or 2 (default)"}}, lp_normalization),
          row("ai.onnx.MeanVarianceNormalization", "(X - mean) / (standard deviation + epsilon).",
              {{"axes", "integers (default 0, 2, 3)"}, {"epsilon", "float (default 1e-9)"}},
              mean_variance_normalization),
          biased};
}

}  // namespace wgops::ops
