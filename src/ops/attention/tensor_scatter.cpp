#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/terms.hpp"

namespace wgops::ops {
namespace {

Terms tensor_scatter(Decomposition& terms) {
  const Term past = terms.input(0);
  const Term update = terms.input(1);
  const auto axis = static_cast<std::int64_t>(first_input_axis(terms.request, -2));
  if (axis == 0) fail("axis is {}, which is the batch's", terms.integer("axis", -2));
  const std::int64_t capacity = past.extent(axis);
  Shape shape = past.shape();
  if (update.rank() == past.rank()) shape[axis] = std::min(update.extent(axis), capacity);
  check_shape(terms.request, 1, shape);
  check_shape(terms.request, 2, {shape[0]});
  terms.check_dtype(1, {past.dtype()});
  terms.check_dtype(2, {DType::int32, DType::int64});
  const bool circular = terms.word("mode", {"linear", "circular"}) == "circular";
  if (update.elements() == 0) return {past};

  // For each place in the cache, which of the new slices belongs there.
  const std::int64_t groups = past.volume(1, axis);
  const std::int64_t count = shape[axis];
  Term start = terms.input(2).given() ? terms.input(2) : terms.filled({DType::int32, {shape[0]}}, 0);
  start =
      circular ? start % capacity : clip(start, static_cast<double>(-count), static_cast<double>(capacity));
  Term slice = terms.iota(capacity) - start.to(DType::int32).along(0, 3);
  if (circular) slice = slice % capacity;
  const Term first = (terms.iota(shape[0] * groups) * count).reshape({shape[0], groups, 1});
  const Term source =
      where(both(slice >= 0, slice < count), first + slice, static_cast<double>(update.volume(0, axis + 1)))
          .flat();
  const std::int64_t inner = past.volume(axis + 1, past.rank());
  const Term fresh = update.reshape({-1, inner}).gather(0, source);
  const Term is_fresh = (source < update.volume(0, axis + 1)).along(0, 2);
  return {where(is_fresh, fresh, past.reshape(fresh.shape())).reshape(past.shape())};
}

}  // namespace

Operators cache_operators() {
  return {{.id = "ai.onnx.TensorScatter",
           .summary = "Writes new slices into a cache. The output may be the very tensor of past_cache.",
           .dtypes = "all",
           .inputs = {{"past_cache", "", "(batch, ..., capacity, ...)"},
                      {"update", "", "likewise, but no longer along the axis"},
                      optional_operand("write_indices", "(batch): where the first slice goes (default 0)")},
           .outputs = {{"present_cache", "", "the shape of past_cache"}},
           .attributes = {{"axis", "integer (default -2)"},
                          {"mode", "linear (default) drops what is past the end, and circular wraps it"}},
           .decompose = tensor_scatter,
           .has_kernel = true,
           .updates = {{0, 0}}}};
}

}  // namespace wgops::ops
