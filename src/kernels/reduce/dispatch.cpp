#include "kernels/reduce/dispatch.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "core/dtype.hpp"
#include "core/shape.hpp"

namespace wgops::kernels {
namespace {

/// Fewer invocations than this leave a large GPU's memory waiting.
constexpr std::int64_t kBusyInvocations = 1 << 17;
/// An invocation's loads, below which merging costs more than it saves.
constexpr std::int64_t kLeastLoads = 4;
/// So many loads one after another take as long as a second dispatch.
constexpr std::int64_t kSerialLoads = 16;
/// Beyond this many additions in a row, float32 loses more than a pairwise sum would.
constexpr std::int64_t kMostLoads = 1024;
/// A run that is shorter is read better by one invocation than by a team.
constexpr std::int64_t kShortRunBytes = 48;
/// Neighbouring invocations that read one stretch of a row of columns.
constexpr std::int64_t kColumnInvocations = 32;
constexpr std::int64_t kStateBytes = 16;
constexpr std::int64_t kWideThreads = 1024;

std::int64_t log2_of(std::int64_t power) { return std::countr_zero(static_cast<std::uint64_t>(power)); }

const Leaf& largest_leaf(const Expression& expression) {
  return *std::ranges::max_element(expression.leaves, {}, &Leaf::footprint);
}

/// A power of two, and enough for a row each of a ragged chunk's lanes.
std::int64_t reduce_threads(const Planner& planner, const ReducePass& pass) {
  const std::int64_t room = planner.limits().max_workgroup_bytes / (2 * kStateBytes);
  return power_at_most(
      std::max<std::int64_t>(std::min(planner.workgroup_size(pass.wide ? kWideThreads : 256), room), 8));
}

/// The invocations that share `loads` loads of each of `count` rows or columns.
std::int64_t team_size(const Planner& planner, std::int64_t count, std::int64_t loads, std::int64_t most) {
  const std::int64_t each = count * loads < kBusyInvocations ? 1 : kLeastLoads;
  return std::min(planner.tunable("TEAM", power_at_least(ceil_div(loads, each))), most);
}

/// For columns: how many chunks lie side by side in a workgroup.
std::int64_t chunks_across(const Planner& planner, const ReducePass& pass, std::int64_t length) {
  const std::int64_t threads = reduce_threads(planner, pass);
  const std::int64_t chunks = ceil_div(pass.rows(), reduce_lanes(pass.input));
  if (chunks >= kBusyInvocations) return threads;
  // Partial results come from the cache, where short stretches cost no more.
  const std::int64_t least = planner.tunable("STRETCH", pass.merged > 0 ? 4 : kColumnInvocations);
  return threads /
         team_size(planner, chunks, length, threads / std::min({power_at_least(chunks), least, threads}));
}

std::string_view fold_family(Fold fold) {
  if (fold == Fold::arg_max || fold == Fold::arg_min) return "rank";
  if (fold == Fold::softmax || fold == Fold::log_softmax) return "exponentials";
  return fold == Fold::standardize || fold == Fold::rms ? "moments" : "plain";
}

/// What leaves any element unchanged.
std::uint64_t identity_of(Fold fold, DType dtype) {
  if (fold == Fold::add || fold == Fold::mul) return encode(dtype, fold == Fold::mul ? 1 : 0);
  return encode(dtype, fold == Fold::max ? -HUGE_VAL : HUGE_VAL);
}

/// Declares what reduce/fold.wgsl needs.
void declare_fold(DispatchBuilder& builder, const ReducePass& pass, Expression input, const Chunks& chunks) {
  const DType dtype = input.dtype();
  const std::string_view family = fold_family(pass.fold);
  const std::string kind = is_float(dtype) ? "f" : (is_signed_integer(dtype) ? "i" : "u");
  builder.library("floats");
  builder.library("integers");
  builder.parameter("length", pass.length());
  if (family == "plain") {
    const auto identity = static_cast<std::int64_t>(identity_of(pass.fold, dtype));
    builder.parameter("identity", {identity, identity >> 32});
  } else if (family == "rank") {
    builder.parameter("positions", {pass.first_position, pass.last_of_ties ? 0 : -1});
    builder.set({{"last_of_ties", pass.last_of_ties}});
  } else if (family == "moments") {
    const auto bits = [](auto value) { return std::bit_cast<std::uint32_t>(static_cast<float>(value)); };
    builder.parameter("moments", {bits(pass.epsilon), bits(pass.merged), bits(pass.merged_last)});
  }
  input.simplify();
  const Planner& planner = builder.planner();
  const std::int64_t unroll = chunks.lanes == 8 && family != "plain" ? 1 : 2;
  builder.set({{"fold", fold_name(pass.fold)},
               {"family", family},
               {"class", kind + (input.element_bytes() == 8 ? "64" : "32")},
               {"partial", pass.partial},
               {"merges", pass.merged > 0},
               {"result_size", dtype_size(pass.result_dtype())},
               {"unroll", planner.tunable("UNROLL", pass.wide ? 4 : unroll)},
               {"subgroups", planner.features().subgroups && planner.tunable("SUBGROUPS", 1) == 1},
               {"input", declare_function(builder, "load", input, chunks)}});
}

/// The rows whose results share a word go to one workgroup.
std::int64_t results_in_word(const Epilogue& epilogue) {
  return std::max<std::int64_t>(4 / epilogue.output.element_bytes(), 1);
}

/// The part of reduce/rows.wgsl that does not depend on what it stores. Returns the rows of a workgroup.
std::int64_t declare_rows(DispatchBuilder& builder, const ReducePass& pass, std::int64_t segment,
                          std::int64_t least_rows) {
  const Planner& planner = builder.planner();
  const std::int64_t lanes = reduce_lanes(pass.input);
  const std::int64_t threads = reduce_threads(planner, pass);
  const std::int64_t segments = ceil_div(pass.length(), segment);
  const std::int64_t team =
      team_size(planner, pass.rows() * segments, ceil_div(segment, lanes), threads / least_rows);
  declare_fold(builder, pass, pass.input, {lanes});
  builder.divisor("segments", segments, Dividend::any);
  builder.parameter("segment_length", segment);
  builder.parameter("rows", pass.rows() * segments);
  builder.parameter("team_bits", log2_of(team));
  // A small plain call has one shader for rows of every length.
  const bool any_length = !planner.prepared() && volume(pass.input.space) < kBusyInvocations * lanes;
  builder.set({{"ragged", any_length || pass.length() % lanes != 0 || segment % lanes != 0}});
  return threads / team;
}

}  // namespace

std::int64_t reduce_lanes(const Expression& input) {
  const std::int64_t widest = largest_leaf(input).view().element_bytes();
  return widest <= 2 && input.element_bytes() == 4 ? 8 : 4;
}

bool runs_along_rows(const Reduction& reduction) {
  if (volume(reduction.kept()) == 1) return true;
  const Leaf& leaf = largest_leaf(reduction.input);
  std::int64_t run = leaf.view().element_bytes();
  for (std::size_t axis = leaf.axes.size(); axis-- > reduction.kept_axes;) {
    if (std::abs(leaf.axes[axis].stride) <= 2 * run) run *= reduction.input.space[axis];
  }
  return run > kShortRunBytes;
}

bool wide_rows_pay(const Planner& planner, const ReducePass& pass, const Epilogue& epilogue) {
  const std::int64_t loads = ceil_div(pass.length(), kWideThreads * reduce_lanes(pass.input));
  const std::int64_t invocations = ceil_div(pass.rows(), results_in_word(epilogue)) * kWideThreads;
  const bool one_wave = 4 * invocations >= 3 * kBusyInvocations && invocations <= 2 * kBusyInvocations;
  return planner.limits().max_workgroup_size >= kWideThreads && planner.tunable("SPLITS", 1) == 1 &&
         segment_length(planner, pass, true) < pass.length() &&
         loads <= (one_wave ? kMostLoads : 2 * kLeastLoads);
}

std::int64_t segment_length(const Planner& planner, const ReducePass& pass, bool by_rows) {
  const std::int64_t lanes = reduce_lanes(pass.input);
  const std::int64_t threads = reduce_threads(planner, pass);
  const std::int64_t count = by_rows ? pass.rows() : ceil_div(pass.rows(), lanes);
  const std::int64_t team = by_rows ? threads : threads / chunks_across(planner, pass, pass.length());
  const std::int64_t step = by_rows ? team * lanes : team;
  const std::int64_t loads = ceil_div(pass.length(), step);
  std::int64_t segments = ceil_div(loads, kMostLoads);
  if (loads > kSerialLoads)
    segments = std::max(segments, std::min(2 * kBusyInvocations / (count * team), loads / kLeastLoads));
  segments = planner.tunable("SPLITS", segments);
  return std::min(round_up(ceil_div(pass.length(), segments), loads >= segments ? step : 1), pass.length());
}

void dispatch_rows(Planner& planner, const ReducePass& pass, std::int64_t segment, const Epilogue& epilogue) {
  DispatchBuilder builder(planner, "reduce/rows.wgsl", epilogue.output.slot, planner.bakes());
  const std::int64_t lanes = results_in_word(epilogue);
  const std::int64_t rows = declare_rows(builder, pass, segment, lanes);
  builder.parameter("output", declare_epilogue(builder, epilogue, pass.result_dtype(), {lanes}, 16));
  builder.set({{"normalizes", false}});
  builder.finish(ceil_div(volume(epilogue.space()), rows), reduce_threads(planner, pass));
}

void dispatch_normalize(Planner& planner, const ReducePass& pass, const Epilogue& epilogue) {
  DispatchBuilder builder(planner, "reduce/rows.wgsl", epilogue.output.slot, planner.bakes());
  const std::int64_t lanes = reduce_lanes(pass.input);
  // A workgroup's rows are a whole number of chunks, so that no two workgroups write one.
  const std::int64_t rows =
      declare_rows(builder, pass, pass.length(), lanes / std::gcd(pass.length(), lanes));
  builder.divisor("row_length", pass.length(), Dividend::any);
  builder.parameter("output", declare_epilogue(builder, epilogue, DType::float32, {lanes}, 16));
  builder.set({{"normalizes", true}});
  builder.finish(ceil_div(pass.rows(), rows), reduce_threads(planner, pass));
}

void dispatch_columns(Planner& planner, const ReducePass& pass, std::int64_t segment,
                      const Epilogue& epilogue) {
  DispatchBuilder builder(planner, "reduce/columns.wgsl", epilogue.output.slot, planner.bakes());
  const std::int64_t lanes = reduce_lanes(pass.input);
  const std::int64_t columns = pass.rows();
  const std::int64_t segments = ceil_div(pass.length(), segment);
  const std::int64_t across = chunks_across(planner, pass, segment);
  const std::int64_t tiles = ceil_div(columns, across * lanes);

  Expression input = pass.input;
  std::vector<std::size_t> order(input.space.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + static_cast<std::ptrdiff_t>(pass.kept_axes), order.end());
  input.reorder(order);
  const Chunks chunks{lanes, columns % lanes == 0 ? 0 : kAnyStart};
  declare_fold(builder, pass, input, chunks);
  builder.parameter("columns", columns);
  builder.parameter("segment_length", segment);
  builder.parameter("across_bits", log2_of(across));
  builder.divisor("tiles", tiles, Dividend::any);
  const std::int64_t alignment = segments > 1 ? columns * epilogue.output.element_bytes() : 16;
  builder.parameter("output", declare_epilogue(builder, epilogue, pass.result_dtype(),
                                               segments > 1 ? chunks : Chunks{lanes}, alignment));
  builder.finish(tiles * segments, reduce_threads(planner, pass));
}

}  // namespace wgops::kernels
