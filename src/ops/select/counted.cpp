// Operators whose output is as long as their input's values say.
#include <cmath>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/select/select.hpp"
#include "ops/own_kernel.hpp"
#include "ops/select/scatter.hpp"
#include "ops/select/sort.hpp"

namespace wgops::ops {
namespace {

/// What `finish` makes of the positions at which a list of bools is true, or else their count if the request
/// asks for that. `axis` is where the first output shows the count.
Terms with_chosen(Term chosen, std::int64_t axis, const std::function<Terms(Term)>& finish) {
  const Decomposition& terms = *chosen.owner;
  const Specs& declared = terms.request.outputs;
  std::optional<std::int64_t> shown;
  if (!declared.empty() && axis < std::ssize(declared[0].shape)) shown = declared[0].shape[axis];
  if (!shown && !terms.request.attributes.contains("count"))
    fail<Unsupported>("its output's shape depends on values, so planning it needs the attribute count");
  const std::int64_t count = terms.at_least("count", kOnlyCount, shown);
  const Term ones = chosen.to(DType::int32);
  if (count == kOnlyCount) return {ones.reduce("ReduceSum", {0}).to(DType::int64)};
  if (count > chosen.elements())
    fail("count is {}, but there are only {} to choose from", count, chosen.elements());
  return finish(
      last_writer(where(chosen, node("CumSum", {ones}, {{"axis", 0}, {"exclusive", 1}}), -1), count));
}

Terms non_zero(Decomposition& terms) {
  const Term x = terms.input(0);
  const Term keys = sort_keys(x.flat());
  return with_chosen(node("Not", {equal(keys, keys.number(0))}), 1, [&](Term positions) {
    const auto column = [&](const Ints& list) {
      return terms.table({DType::int32, {x.rank(), 1}}, [list](std::int64_t i) { return list[i]; });
    };
    return Terms{(positions / column(dense_strides(x.shape())) % column(x.shape())).to(DType::int64)};
  });
}

/// The input, flat if there is no attribute `axis`, and the axis.
std::pair<Term, std::int64_t> along_optional_axis(Decomposition& terms) {
  if (!terms.request.attributes.contains("axis")) return {terms.input(0).flat(), 0};
  return {terms.input(0), first_input_axis(terms.request)};
}

Terms compress(Decomposition& terms) {
  terms.check_rank(1, {1});
  terms.check_dtype(1, {DType::boolean});
  const auto [x, axis] = along_optional_axis(terms);
  const Term chosen = terms.input(1).slice(0, 0, std::min(terms.input(1).extent(0), x.extent(axis)));
  return with_chosen(chosen, axis, [&](Term positions) { return Terms{x.gather(axis, positions)}; });
}

/// A list of keys, sorted into groups of equal ones.
struct Groups {
  Term order;
  Term begins;  ///< for each of `order`, whether it is the first of its group

  explicit Groups(Term keys) : order(arg_sort(keys, keys.elements())) {
    const Term sorted = keys.gather(0, order).stored();
    const std::int64_t count = keys.elements();
    const Term differs = node("Not", {equal(sorted, count > 0 ? sorted.pad(0, 1, -1) : sorted)});
    begins = either(differs, keys.owner->iota(count) < 1);
  }

  /// Each key's group, in the keys' own order.
  Term ranks() const {
    return (node("CumSum", {begins.to(DType::int32)}, {{"axis", 0}}) - 1)
        .gather(0, last_writer(order, order.elements()));
  }
};

/// A key for each row, in the rows' lexical order. Each round ranks the elements, and joins pairs of them.
Term row_keys(Term keys) {
  const std::int64_t rows = keys.extent(0);
  while (keys.extent(1) > 1) {
    const std::int64_t width = keys.extent(1);
    const Term pairs = Groups(keys.flat())
                           .ranks()
                           .reshape({rows, width})
                           .pad(1, 0, width % 2)
                           .to(DType::int64)
                           .split(1, {ceil_div(width, 2), 2});
    keys = pairs.at(2, 0) * 0x1p32 + pairs.at(2, 1);
  }
  return keys.extent(1) == 0 ? keys.owner->filled({DType::int32, {rows}}, 0) : keys.flat();
}

Terms unique(Decomposition& terms) {
  const auto [x, axis] = along_optional_axis(terms);
  const Term slices = x.move_axis(axis, 0);
  const std::int64_t length = x.extent(axis);
  const Groups groups(row_keys(sort_keys(slices.reshape({length, slices.volume(1, x.rank())}))));
  return with_chosen(groups.begins, axis, [&](Term starts) {
    const std::int64_t count = starts.elements();
    Term firsts = groups.order.gather(0, starts);
    Term ranks = groups.ranks();
    Term counts = count > 0 ? concat({starts.slice(0, 1, count - 1),
                                      terms.filled({DType::int32, {1}}, static_cast<double>(length))},
                                     0) -
                                  starts
                            : starts;
    if (!terms.flag("sorted", true)) {
      const Term order = arg_sort(firsts, count);
      firsts = firsts.gather(0, order);
      counts = counts.gather(0, order);
      ranks = last_writer(order, count).gather(0, ranks);
    }
    return Terms{x.gather(axis, firsts), firsts.to(DType::int64), ranks.to(DType::int64),
                 counts.to(DType::int64)};
  });
}

Terms non_max_suppression(Decomposition& terms) {
  const Term boxes = terms.float_input(0).floats();
  const Term scores = terms.float_input(1).floats();
  terms.check_rank(1, {3});
  const std::int64_t classes = scores.extent(1);
  const std::int64_t count = scores.extent(2);
  check_shape(terms.request, 0, {scores.extent(0), count, 4});
  const double overlap = terms.real("iou_threshold", 0);
  if (!(overlap >= 0 && overlap <= 1)) fail("iou_threshold is {}, but must be from 0 to 1", overlap);
  const std::int64_t most =
      std::clamp<std::int64_t>(terms.integer("max_output_boxes_per_class", 0), 0, count);

  const Term first = boxes.slice(2, 0, 2);
  const Term second = boxes.slice(2, 2, 2);
  const Term corners = terms.flag("center_point_box")
                           ? concat({first - second / 2, first + second / 2}, 2)
                           : concat({node("Min", {first, second}), node("Max", {first, second})}, 2);
  Term order = arg_sort(-1 - sort_keys(scores), count);
  if (const double least = terms.real("score_threshold", NAN); !std::isnan(least))
    order = where(node("GatherElements", {scores, order}, {{"axis", 2}}) > least, order, -1);
  const Term kept =
      node("wgops.Suppress", {corners.stored(), order}, {{"most", most}, {"overlap", overlap}}).flat();
  return with_chosen(kept >= 0, 0, [&](Term positions) {
    const Term lists = positions.along(0, 2) / most;
    return Terms{concat({lists / classes, lists % classes, kept.gather(0, positions).along(0, 2)}, 1)
                     .to(DType::int64)};
  });
}

Values lower_suppression(const Call& call) {
  const Shape& shape = call.inputs[1].spec.shape;
  const kernels::Suppression problem{
      bound_whole(call.lowering, call.inputs[0], "boxes"),
      bound_whole(call.lowering, call.inputs[1], "the boxes' order"),
      shape[0],
      shape[1],
      shape[2],
      call.result().shape[2],
      static_cast<float>(get_float(call.request.attributes, "overlap").value())};
  return {run_kernel(call.lowering, call.inputs, call.result(),
                     [problem](kernels::Planner& planner, const kernels::View& output) {
                       plan_suppression(planner, problem, output);
                     })};
}

}  // namespace

Operators counted_operators() {
  const AttributeInfo axis{"axis", "integer (default: the input is taken as a flat list)"};
  Operators all{
      {.id = "ai.onnx.NonZero",
       .summary = "The indices of the elements that are not zero, in order.",
       .dtypes = "all",
       .inputs = {{"X", "x", "any rank"}},
       .outputs = {{"Y", "y", "int64 (the rank of X, count)"}},
       .variants = {"scatter_last"},
       .decompose = non_zero},
      {.id = "ai.onnx.Compress",
       .summary = "The slices for which the condition is true.",
       .dtypes = "all",
       .inputs = {{"input", "x", "any rank"},
                  {"condition", "", "a list of bools. A short one drops the last slices"}},
       .outputs = {{"output", "y", "the shape of input, with count along the axis"}},
       .attributes = {axis},
       .variants = {"scatter_last"},
       .decompose = compress},
      {.id = "ai.onnx.Unique",
       .summary = "Each different slice once. All NaNs count as one.",
       .dtypes = "all",
       .inputs = {{"X", "x", "any rank"}},
       .outputs = {{"Y", "y", "the shape of X, with count along the axis"},
                   optional_operand("indices", "int64 (count): where each first comes in X"),
                   optional_operand("inverse_indices", "int64: where each slice of X is in Y"),
                   optional_operand("counts", "int64 (count): how often each comes")},
       .attributes = {axis, {"sorted", "1 (default) gives them ascending, and 0 as they first come"}},
       .variants = {"sort_merge", "scatter_last"},
       .decompose = unique},
      {.id = "ai.onnx.NonMaxSuppression",
       .summary = "For each image and class, the best boxes that overlap no better one too much.",
       .dtypes = kFloatDTypes,
       .inputs = {{"boxes", "", "(images, boxes, 4)"}, {"scores", "", "(images, classes, boxes)"}},
       .outputs = {{"selected_indices", "y", "int64 (count, 3): the image, the class and the box"}},
       .attributes = {{"max_output_boxes_per_class", "integer (default 0)", true},
                      {"iou_threshold", "the most intersection over union that two may have (default 0)",
                       true},
                      {"score_threshold", "a box must score above it (default: none)", true},
                      {"center_point_box", "0 (default) for two corners, and 1 for a centre and a size"}},
       .variants = {"suppress_boxes"},
       .decompose = non_max_suppression}};
  for (Operator& op : all) {
    op.attributes.push_back(
        {"count", "Leave it out, and a run waits for the GPU to count. -1 gives that number alone", true});
    op.has_kernel = true;
    op.counts = true;
  }
  all.push_back({.id = "wgops.Suppress",
                 .inputs = {{"corners"}, {"order"}},
                 .outputs = {{"kept"}},
                 .attributes = {{"most"}, {"overlap"}},
                 .infer =
                     [](const Request& request) {
                       const Shape& lists = request.inputs[1].shape;
                       return Specs{
                           {DType::int32, {lists[0], lists[1], get_int(request.attributes, "most").value()}}};
                     },
                 .lower = lower_suppression,
                 .has_kernel = true,
                 .folds = false});
  return all;
}

}  // namespace wgops::ops
