// Picks a reduction's variant, and cuts it into dispatches that fit their bindings and fill the GPU.
#include "kernels/reduce/reduce.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/map/map.hpp"
#include "kernels/reduce/dispatch.hpp"

namespace wgops::kernels {
namespace {

/// The first axis from `axis` on that can be halved.
std::size_t next_long_axis(const Shape& space, std::size_t axis) {
  while (axis < space.size() && space[axis] == 1) ++axis;
  if (axis == space.size()) fail<Unsupported>("the device's binding limit is too small for one element");
  return axis;
}

bool partials_fit(const Planner& planner, std::int64_t count) {
  return 8 * count <= planner.binding_bytes() - planner.window_slack();
}

/// The pass that merges the partial results of `pass`. They lie (rows, parts), or else (parts, rows).
ReducePass merging(const ReducePass& pass, View partials, std::int64_t part_length, bool parts_inside) {
  const std::int64_t parts = ceil_div(pass.length(), part_length);
  const std::int64_t size = partials.element_bytes();
  partials.strides = parts_inside ? Ints{parts * size, size} : Ints{size, pass.rows() * size};
  ReducePass merge = pass;
  merge.input = load(partials, {pass.rows(), parts});
  merge.kept_axes = 1;
  merge.merged = part_length;
  merge.merged_last = pass.length() - (parts - 1) * part_length;
  return merge;
}

class Cutter {
 public:
  Cutter(Planner& planner, bool by_rows) : planner_(planner), by_rows_(by_rows) {}

  void emit(const ReducePass& pass, const Epilogue& epilogue) const {
    if (axis_to_cut(planner_, epilogue)) return halve_rows(pass, epilogue);
    const std::optional<std::size_t> axis = axis_to_cut(planner_, pass.input);
    if (!axis) return emit_segments(pass, epilogue);
    if (*axis < pass.kept_axes || !partials_fit(planner_, 2 * pass.rows())) return halve_rows(pass, epilogue);
    halve_length(pass, epilogue);
  }

 private:
  void emit_segments(const ReducePass& pass, const Epilogue& epilogue) const {
    if (by_rows_ && wide_rows_pay(planner_, pass, epilogue)) {
      ReducePass wide = pass;
      wide.wide = true;
      return dispatch_rows(planner_, wide, pass.length(), epilogue);
    }
    const auto dispatch = by_rows_ ? dispatch_rows : dispatch_columns;
    const std::int64_t segment = segment_length(planner_, pass, by_rows_);
    const std::int64_t count = pass.rows() * ceil_div(pass.length(), segment);
    if (segment == pass.length() || !partials_fit(planner_, count))
      return dispatch(planner_, pass, pass.length(), epilogue);
    const Epilogue partials = to_temporary(planner_, pass.result_dtype(), {count});
    ReducePass first = pass;
    first.partial = true;
    dispatch(planner_, first, segment, partials);
    merge(merging(pass, partials.output, segment, by_rows_), epilogue);
  }

  void merge(const ReducePass& pass, const Epilogue& epilogue) const {
    (runs_along_rows(pass) ? dispatch_rows : dispatch_columns)(planner_, pass, pass.length(), epilogue);
  }

  void halve_rows(const ReducePass& pass, const Epilogue& epilogue) const {
    const Leaf* only = epilogue.map.only_leaf();
    if (only == nullptr || only->kind != Leaf::Kind::given) {
      // The map cuts itself, and keeps narrow elements that share a word apart.
      const Epilogue whole = to_temporary(planner_, pass.result_dtype(), epilogue.space());
      halve_rows(pass, whole);
      return emit_map(planner_, "map_runs", applied_to(epilogue, load(whole.output, whole.space())),
                      epilogue.output);
    }
    const std::size_t axis = next_long_axis(pass.kept(), 0);
    const std::int64_t extent = pass.input.space[axis];
    View output = epilogue.output;
    for (const auto& [start, count] : halves(extent)) {
      ReducePass part = pass;
      part.input.slice(axis, start, 1, count);
      emit(part, storing(output, {part.rows()}));
      output.offset += part.rows() * output.element_bytes();
    }
  }

  void halve_length(const ReducePass& pass, const Epilogue& epilogue) const {
    const std::size_t axis = next_long_axis(pass.input.space, pass.kept_axes);
    const std::int64_t inner = pass.length() / pass.input.space[axis];
    const auto parts = halves(pass.input.space[axis]);
    const View partials = planner_.temporary({pass.result_dtype(), {2, pass.rows()}});
    for (const auto& [start, count] : parts) {
      ReducePass part = pass;
      part.partial = true;
      part.first_position += start * inner;
      part.input.slice(axis, start, 1, count);
      emit(part, storing(shifted(partials, {start > 0 ? 1 : 0}), {pass.rows()}));
    }
    merge(merging(pass, partials, parts[0].second * inner, false), epilogue);
  }

  Planner& planner_;
  bool by_rows_;
};

}  // namespace

std::string_view fold_name(Fold fold) {
  constexpr std::array kNames{"add",     "mul",     "max",         "min",         "arg_max",
                              "arg_min", "softmax", "log_softmax", "standardize", "rms"};
  return kNames.at(static_cast<std::size_t>(fold));
}

Shape Reduction::kept() const {
  return {input.space.begin(), input.space.begin() + static_cast<std::ptrdiff_t>(kept_axes)};
}

DType Reduction::result_dtype() const { return fold < Fold::arg_max ? input.dtype() : DType::uint64; }

void plan_reduce(Planner& planner, const Reduction& reduction, const Epilogue& epilogue) {
  const bool by_rows = runs_along_rows(reduction);
  std::vector<Candidate> candidates{{"reduce_rows", "the folded elements lie next to each other"},
                                    {"reduce_columns", "the kept elements lie next to each other"}};
  if (!by_rows) std::ranges::reverse(candidates);
  const bool few = volume(reduction.kept()) < 1024;
  const std::string kind = fmt::format("reduce, {} {}", few ? "few" : "many", by_rows ? "rows" : "columns");
  Cutter(planner, planner.choose(kind, candidates) == "reduce_rows").emit({reduction}, epilogue);
}

void emit_reduce(Planner& planner, const Reduction& reduction, const Epilogue& epilogue) {
  Cutter(planner, runs_along_rows(reduction)).emit({reduction}, epilogue);
}

}  // namespace wgops::kernels
