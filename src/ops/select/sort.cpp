#include "ops/select/sort.hpp"

#include <cmath>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/joins.hpp"
#include "fusion/views.hpp"
#include "kernels/sort/sort.hpp"
#include "ops/own_kernel.hpp"

namespace wgops::ops {
namespace {

Value sorted_rows(const Call& call, const Value& keys, std::int64_t kept) {
  fusion::Lowering& lowering = call.lowering;
  const std::int64_t rows = keys.spec.shape[0];
  const std::int64_t length = keys.spec.shape[1];
  if (!fits_binding(*lowering.planner(), kernels::sort_bytes(keys.spec.dtype, rows, length))) {
    if (rows == 1)
      fail<Unsupported>("{} elements are too many to sort with bindings of {} bytes", length,
                        lowering.planner()->binding_bytes());
    const Value all = lowering.keep(keys);
    Values parts;
    for (const auto& [first, count] : kernels::halves(rows))
      parts.push_back(sorted_rows(call, slice(lowering, all, 0, {first, count}), kept));
    return concat(lowering, std::move(parts), 0);
  }
  const kernels::Sort sort{bound_whole(lowering, keys, "the keys"), rows, length, kept};
  return run_kernel(
      call.lowering, call.inputs, {DType::int32, {rows, kept}},
      [sort](kernels::Planner& planner, const kernels::View& output) { plan_sort(planner, sort, output); });
}

Terms top_k(Decomposition& terms) {
  const auto axis = static_cast<std::int64_t>(first_input_axis(terms.request, -1));
  const Term x = terms.input(0).move_axis(axis, -1);
  const std::int64_t count = terms.at_least("K", 0);
  if (count > x.extent(-1)) fail("K is {}, but the axis has {} elements", count, x.extent(-1));
  terms.flag("sorted");
  const Term order =
      arg_sort(terms.flag("largest", true) ? -1 - sort_keys(x) : sort_keys(x), count).move_axis(-1, axis);
  return {node("GatherElements", {terms.input(0), order}, {{"axis", axis}}), order.to(DType::int64)};
}

}  // namespace

Term sort_keys(Term x) {
  const std::size_t size = dtype_size(x.dtype());
  const DType key = size == 8 ? DType::int64 : DType::int32;
  const auto with_bits = [&](std::uint64_t bits) {
    return x.owner->table({key}, [bits](std::int64_t) { return bits; });
  };
  const std::uint64_t sign = std::uint64_t{1} << (8 * size - 1);
  if (!is_float(x.dtype()))
    return is_signed_integer(x.dtype()) || size < 4 ? x.to(key) : x.to(key) ^ with_bits(sign);
  const Term bits = bit_cast(x, size == 2 ? DType::int16 : key).to(key);
  const Term magnitude = bits & with_bits(sign - 1);
  return where(magnitude > with_bits(encode(x.dtype(), HUGE_VAL)), with_bits(sign - 1),
               where(bits < 0, 0 - magnitude, magnitude));
}

Term arg_sort(Term keys, std::int64_t kept) {
  Shape shape = keys.shape();
  shape.back() = kept;
  const Term rows = keys.reshape({keys.volume(0, keys.rank() - 1), keys.extent(-1)});
  return node("wgops.ArgSort", {rows}, {{"kept", kept}}).reshape(shape);
}

Operators sort_operators() {
  return {
      {.id = "ai.onnx.TopK",
       .summary = "The K greatest or least along an axis, in order. Of equal ones the first comes first, and "
                  "NaN is the greatest.",
       .dtypes = "all",
       .inputs = {{"X", "x", "any rank but 0"}},
       .outputs = {{"Values", "", "the shape of X, with K along the axis"},
                   {"Indices", "", "int64, likewise"}},
       .attributes = {{"K", "integer", true},
                      {"axis", "integer (default -1)"},
                      {"largest", "1 (default), or 0 for the least"},
                      {"sorted", "ignored: they always are"}},
       .variants = {"sort_merge"},
       .decompose = top_k,
       .has_kernel = true},
      {.id = "wgops.ArgSort",
       .inputs = {{"keys"}},
       .outputs = {{"order"}},
       .attributes = {{"kept"}},
       .infer =
           [](const Request& request) {
             return Specs{
                 {DType::int32, {request.inputs[0].shape[0], get_int(request.attributes, "kept").value()}}};
           },
       .lower =
           [](const Call& call) { return Values{sorted_rows(call, call.inputs[0], call.result().shape[1])}; },
       .has_kernel = true,
       .folds = false}};
}

}  // namespace wgops::ops
