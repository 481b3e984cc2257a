// Scatters, as gathers from the update that wrote each place last.
#include "ops/select/scatter.hpp"

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/joins.hpp"
#include "fusion/views.hpp"
#include "kernels/select/select.hpp"
#include "ops/own_kernel.hpp"
#include "ops/reduce/folding.hpp"
#include "ops/select/sort.hpp"

namespace wgops::ops {
namespace {

/// A pass of the running fold joins so many runs.
constexpr std::int64_t kRunsInPass = 4;

/// As the kernel gives it, in parts that fit their bindings.
Value writers_of(const Call& call, const Value& targets, std::int64_t places) {
  fusion::Lowering& lowering = call.lowering;
  const auto step = [&](std::string_view function, const Value& a, const Value& b) {
    return compute(lowering, function, DType::int32, {a, b});
  };
  const auto number = [](std::int64_t value) { return fusion::filled({DType::int32}, value); };
  if (!fits_binding(*lowering.planner(), 4 * places)) {
    const Value all = lowering.keep(targets);
    Values parts;
    for (const auto& [first, count] : kernels::halves(places))
      parts.push_back(writers_of(call, step("sub", all, number(first)), count));
    return concat(lowering, std::move(parts), 0);
  }
  if (const std::optional<kernels::Expression> list = bindable(lowering, targets, 2)) {
    return run_kernel(call.lowering, call.inputs, {DType::int32, {places}},
                      [list, places](kernels::Planner& planner, const kernels::View& output) {
                        plan_last_writer(planner, *list, places, output);
                      });
  }
  const auto [front, back] = kernels::halves(targets.spec.shape[0]);
  const Value earlier = writers_of(call, slice(lowering, targets, 0, {0, front.second}), places);
  const Value later = writers_of(call, slice(lowering, targets, 0, {back.first, back.second}), places);
  return step(
      "max", earlier,
      step("mul", compute(lowering, "sign", DType::int32, {later}), step("add", later, number(back.first))));
}

/// Each row folded with those before it that have its target. The targets are sorted.
Term fold_runs(Term rows, Term targets, std::string_view combine) {
  const std::int64_t count = rows.extent(0);
  const Term marks = (targets + 1).along(0, 2);
  for (std::int64_t done = 1; done < count; done *= kRunsInPass) {
    Term sums = rows;
    for (std::int64_t back = done; back < std::min(count, kRunsInPass * done); back += done) {
      const auto earlier = [&](Term list) { return list.slice(0, 0, count - back).pad(0, back, 0); };
      sums = where(equal(earlier(marks), marks), node(combine, {earlier(rows), sums}), sums);
    }
    rows = sums.stored();
  }
  return rows;
}

std::string_view combination(const Decomposition& terms) {
  const std::string_view word = terms.word("reduction", {"none", "add", "mul", "max", "min"});
  for (const auto& [name, op] : {std::pair("add", "Add"), {"mul", "Mul"}, {"max", "Max"}, {"min", "Min"}}) {
    if (word == name) return op;
  }
  return {};
}

/// An index along an axis, as a step in a flat list. One out of range is `beyond`.
Term step_of(Term index, std::int64_t extent, std::int64_t stride, std::int64_t beyond) {
  const Term from_front = where(index < 0, index + extent, index);
  return where(both(from_front >= 0, from_front < extent), from_front * stride, static_cast<double>(beyond));
}

void check_scatter(const Decomposition& terms) {
  terms.check_dtype(1, {DType::int32, DType::int64});
  terms.check_dtype(2, {terms.request.inputs[0].dtype});
}

Terms scatter_elements(Decomposition& terms) {
  check_scatter(terms);
  const Term data = terms.input(0);
  const Term indices = terms.input(1);
  const auto axis = static_cast<std::int64_t>(first_input_axis(terms.request));
  bool fits = indices.rank() == data.rank();
  for (std::int64_t i = 0; fits && i < data.rank(); ++i)
    fits = i == axis || indices.extent(i) <= data.extent(i);
  if (!fits)
    fail("indices is {}, but must lie within data's {} on every axis but {}", indices.shape(), data.shape(),
         axis);
  check_shape(terms.request, 2, indices.shape());
  const Ints strides = dense_strides(data.shape());
  Term targets = step_of(indices.to(DType::int64), data.extent(axis), strides[axis], data.elements());
  for (std::int64_t i = 0; i < data.rank(); ++i) {
    if (i != axis && indices.extent(i) > 1)
      targets = targets + (terms.iota(indices.extent(i)) * strides[i]).to(DType::int64).along(i, data.rank());
  }
  return {scatter_rows(data.along(0, 2), targets.flat(), terms.input(2).along(0, 2), combination(terms))
              .reshape(data.shape())};
}

Terms scatter_nd(Decomposition& terms) {
  check_scatter(terms);
  const Term data = terms.input(0);
  const Term indices = terms.input(1);
  if (indices.rank() == 0 || indices.extent(-1) > data.rank())
    fail("indices is {}, but its last extent must be at most the rank of data {}", indices.shape(),
         data.shape());
  const std::int64_t depth = indices.extent(-1);
  Shape shape(indices.shape().begin(), indices.shape().end() - 1);
  const std::int64_t count = kernels::volume(shape);
  shape.insert(shape.end(), data.shape().begin() + depth, data.shape().end());
  check_shape(terms.request, 2, shape);
  const std::int64_t places = data.volume(0, depth);
  const std::int64_t width = data.volume(depth, data.rank());
  Term targets = terms.filled({DType::int64, {count}}, 0);
  for (std::int64_t i = 0; i < depth; ++i)
    targets = targets + step_of(indices.at(-1, i).flat().to(DType::int64), data.extent(i),
                                data.volume(i + 1, depth), places);
  return {scatter_rows(data.reshape({places, width}), targets, terms.input(2).reshape({count, width}),
                       combination(terms))
              .reshape(data.shape())};
}

Terms max_unpool(Decomposition& terms) {
  const Term x = terms.input(0);
  check_shape(terms.request, 1, x.shape());
  terms.check_dtype(1, {DType::int32, DType::int64});
  if (x.rank() < 3) fail("X is {}, but must be (N, C) and one spatial axis or more", to_string(x.spec()));
  const std::int64_t rank = x.rank() - 2;
  const Ints kernel = terms.list("kernel_shape", rank, 1);
  const Ints strides = terms.list("strides", rank, 1, 1);
  const Ints pads = terms.list("pads", 2 * rank, 0, 0);
  Shape shape = x.shape();
  for (std::int64_t i = 0; i < rank; ++i)
    shape[i + 2] = (shape[i + 2] - 1) * strides[i] + kernel[i] - pads[i] - pads[rank + i];
  const Term zeros = terms.filled({x.dtype(), shape}, 0);
  Term y = scatter_rows(zeros.along(0, 2), terms.input(1).flat(), x.along(0, 2)).reshape(shape);
  if (!terms.request.attributes.contains("output_shape")) return {y};
  const Ints wanted = terms.list("output_shape", x.rank(), 0);
  for (std::int64_t i = 0; i < x.rank(); ++i) y = y.pad(i, 0, wanted[i] - shape[i]);
  return {y};
}

}  // namespace

Term last_writer(Term targets, std::int64_t places) {
  if (std::max(places, targets.elements()) >= std::numeric_limits<std::int32_t>::max())
    fail<Unsupported>("{} updates of {} places are past the limit of 2^31", targets.elements(), places);
  if (targets.elements() == 0) return targets.owner->filled({DType::int32, {places}}, -1);
  return node("wgops.LastWriter", {targets}, {{"places", places}}) - 1;
}

Term scatter_rows(Term data, Term targets, Term updates, std::string_view combine) {
  if (updates.elements() == 0 || data.elements() == 0) return data;
  const auto places = static_cast<double>(data.extent(0));
  targets = where(both(targets >= 0, targets < places), targets, places).to(DType::int32);
  if (combine.empty()) {
    const Term writers = last_writer(targets, data.extent(0));
    return where((writers >= 0).along(0, 2), updates.gather(0, writers), data);
  }
  // Updates of one place are folded in a fixed order, so the result repeats bit for bit.
  const DType wide = widened(data.dtype());
  const Term order = arg_sort(targets, targets.elements());
  const Term sorted = targets.gather(0, order).stored();
  const Term totals = fold_runs(updates.gather(0, order).to(wide).stored(), sorted, combine);
  const Term writers = last_writer(sorted, data.extent(0));
  return where((writers >= 0).along(0, 2),
               node(combine, {data.to(wide), totals.gather(0, writers)}).to(data.dtype()), data);
}

Operators scatter_operators() {
  const Operand data{"data", "x", "any rank but 0"};
  const Operand output{"output", "y", "the shape of data"};
  const AttributeInfo reduction{"reduction",
                                "none (default), where the last update wins; or add, mul, max or min"};
  Operator elements{
      .id = "ai.onnx.ScatterElements",
      .summary = "Puts each update at its own index along one axis. An index out of range is skipped.",
      .dtypes = "all",
      .inputs = {data,
                 {"indices", "", "int32 or int64, of the rank of data"},
                 {"updates", "", "the shape of indices"}},
      .outputs = {output},
      .attributes = {{"axis", "integer (default 0)"}, reduction},
      .variants = {"scatter_last"},
      .decompose = scatter_elements,
      .has_kernel = true};
  Operator old = elements;
  old.id = "ai.onnx.Scatter";
  old.summary = "The old name of ScatterElements.";
  return {
      elements,
      old,
      {.id = "ai.onnx.ScatterND",
       .summary = "Puts slices at an index for each of the leading axes. An index out of range is skipped.",
       .dtypes = "all",
       .inputs = {data,
                  {"indices", "", "int32 or int64; its last axis lists a slice's indices"},
                  {"updates", "", "the other axes of indices, and then those of a slice"}},
       .outputs = {output},
       .attributes = {reduction},
       .variants = {"scatter_last"},
       .decompose = scatter_nd,
       .has_kernel = true},
      {.id = "ai.onnx.MaxUnpool",
       .summary = "Puts the results of a MaxPool back where they came from, among zeros.",
       .dtypes = "all",
       .inputs = {{"X", "x", "(N, C, ...)"}, {"I", "", "the flat indices of that MaxPool"}},
       .outputs = {{"output", "y", "the least shape that pools to that of X"}},
       .attributes = {{"output_shape", "integers: that shape is then padded at its ends to this one", true},
                      {"kernel_shape", "integers"},
                      {"strides", "integers (default 1)"},
                      {"pads", "integers (default 0)"}},
       .variants = {"scatter_last"},
       .decompose = max_unpool,
       .has_kernel = true},
      {.id = "wgops.LastWriter",
       .inputs = {{"targets"}},
       .outputs = {{"writers"}},
       .attributes = {{"places"}},
       .infer =
           [](const Request& request) {
             return Specs{{DType::int32, {get_int(request.attributes, "places").value()}}};
           },
       .lower =
           [](const Call& call) { return Values{writers_of(call, call.inputs[0], call.result().shape[0])}; },
       .has_kernel = true,
       .folds = false}};
}

}  // namespace wgops::ops
