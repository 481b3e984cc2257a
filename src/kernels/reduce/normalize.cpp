// Softmax and the norms: in one dispatch where a workgroup can hold whole rows, and else a reduction and a
// map.
#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/map/map.hpp"
#include "kernels/reduce/dispatch.hpp"
#include "kernels/reduce/held.hpp"

namespace wgops::kernels {
namespace {

/// A workgroup reads its rows twice, and the cache holds so many chunks of them in between.
constexpr std::int64_t kCachedRowChunks = 4096;

struct RowsBox {
  ReducePass pass;
  Epilogue epilogue;
};

/// False if a row does not fit a binding, or a box would start inside a word.
bool cut_into_rows(const Planner& planner, const RowsBox& box, std::vector<RowsBox>& boxes) {
  if (box.epilogue.output.offset % 4 != 0) return false;
  if (!axis_to_cut(planner, box.pass.input) && !axis_to_cut(planner, box.epilogue)) {
    boxes.push_back(box);
    return true;
  }
  const Shape kept = box.pass.kept();
  const std::size_t axis = std::ranges::find_if(kept, [](std::int64_t n) { return n > 1; }) - kept.begin();
  return axis < kept.size() && std::ranges::all_of(
                                   halves(kept[axis]),
                                   [&](const auto& half) {
                                     RowsBox part = box;
                                     part.pass.input.slice(axis, half.first, 1, half.second);
                                     part.epilogue.slice(axis, half.first, 1, half.second);
                                     return cut_into_rows(planner, part, boxes);
                                   });
}

void emit_passes(Planner& planner, const Reduction& reduction, const std::vector<std::size_t>& order,
                 const Expression& input, const Epilogue& epilogue) {
  const Epilogue pairs = to_temporary(planner, DType::uint64, {volume(reduction.kept())});
  emit_reduce(planner, reduction, pairs);
  View view{pairs.output.slot, DType::float32, 0, Ints(order.size(), 0)};
  const Ints strides = dense_byte_strides(reduction.kept(), DType::uint64);
  for (std::size_t i = 0; i < strides.size(); ++i) view.strides[order[i]] = strides[i];
  const Expression shift = load(view, input.space);
  view.offset = 4;
  const Expression factor = load(view, input.space);

  const auto step = [](std::string_view function, const std::vector<Expression>& arguments) {
    return combine(function, DType::float32, arguments);
  };
  Expression x = reduction.fold == Fold::rms ? input : step("sub", {input, shift});
  if (reduction.fold == Fold::softmax) x = step("exp", {x});
  x = step(reduction.fold == Fold::log_softmax ? "sub" : "mul", {x, factor});
  const bool small = volume(input.space) * epilogue.output.element_bytes() < kSmallOutputBytes;
  emit_map(planner, small ? "map_gather" : "map_runs", applied_to(epilogue, x), epilogue.output);
}

void choose_normalize(Planner& planner, const Normalization& problem, const Epilogue& epilogue) {
  std::vector<std::size_t> order(problem.input.space.size());
  std::iota(order.begin(), order.end(), 0);
  const auto folded =
      std::ranges::stable_partition(order, [&](std::size_t axis) { return !problem.folded[axis]; });
  ReducePass pass{{problem.fold, problem.input, order.size() - folded.size(), problem.epsilon}};
  pass.input.reorder(order);

  std::vector<Candidate> candidates{{"normalize_passes", "a workgroup cannot hold whole rows"}};
  std::vector<RowsBox> boxes;
  const std::int64_t lanes = reduce_lanes(pass.input);
  if (std::ranges::is_sorted(order) && pass.length() >= lanes &&
      cut_into_rows(planner, {pass, epilogue}, boxes)) {
    // Rows that end inside a chunk go to a workgroup several at a time.
    const std::int64_t together = lanes / std::gcd(pass.length(), lanes);
    const bool cached = pass.length() * together <= kCachedRowChunks * lanes;
    candidates.insert(cached ? candidates.begin() : candidates.end(),
                      {"normalize_rows", "a row is read from memory once, and written once"});
  }
  const std::optional<Holding> holding = find_holding(planner, problem, epilogue);
  if (holding) {
    const bool pays = planner.prepared() || holding->pitch > 1 || pass.length() < lanes;
    candidates.insert(pays ? candidates.begin() : candidates.end(),
                      {"normalize_held", "a row stays in registers"});
  }
  const std::string kind = fmt::format(
      "normalize, {} rows", pass.length() < 256 ? "short" : (pass.length() < 4096 ? "medium" : "long"));
  const std::string_view variant = planner.choose(kind, candidates);
  // A tuning's values count only now, and may not suit every length of their kind.
  if (variant == "normalize_held")
    return dispatch_held(planner, problem, find_holding(planner, problem, epilogue).value_or(*holding),
                         epilogue);
  if (variant == "normalize_passes") return emit_passes(planner, pass, order, problem.input, epilogue);
  for (const RowsBox& box : boxes) dispatch_normalize(planner, box.pass, box.epilogue);
}

}  // namespace

void plan_normalize(Planner& planner, const Normalization& problem, const Epilogue& epilogue) {
  const auto& [fold, input, folded, epsilon] = problem;
  Signature signature;
  signature.add(std::string_view("normalize"), fold, input, folded, epsilon, epilogue);
  planner.plan_once(std::move(signature), [&] { choose_normalize(planner, problem, epilogue); });
}

}  // namespace wgops::kernels
