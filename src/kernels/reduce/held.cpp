#include "kernels/reduce/held.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/shape.hpp"
#include "kernels/reduce/dispatch.hpp"

namespace wgops::kernels {
namespace {

/// An invocation's registers hold so many elements, in a workgroup of any size.
constexpr std::int64_t kMostHeld = 52;
/// More elements or more chunks than these leave room for too few invocations.
constexpr std::int64_t kUsualHeld = 32;
constexpr std::int64_t kUsualChunks = 4;
/// With fewer invocations than this, each takes less.
constexpr std::int64_t kHeldInvocations = 1 << 16;
/// Neighbouring invocations that read neighbouring elements, where the rows allow it.
constexpr std::int64_t kHeldStretch = 32;
/// For the two totals that a team passes around.
constexpr std::int64_t kPassedBytes = 24;
/// The epilogue loads for so many elements before it stores any.
constexpr std::int64_t kFinishedTogether = 8;

/// Nothing unless the folded axes are one run.
std::optional<Holding> extents_of(const Normalization& problem) {
  const Shape& space = problem.input.space;
  Holding holding;
  std::size_t axis = space.size();
  for (; axis > 0 && !problem.folded[axis - 1]; --axis) holding.pitch *= space[axis - 1];
  for (; axis > 0 && problem.folded[axis - 1]; --axis) holding.length *= space[axis - 1];
  for (; axis > 0; --axis) {
    if (problem.folded[axis - 1] && space[axis - 1] > 1) return {};
    holding.outer *= space[axis - 1];
  }
  return holding;
}

Shape held_space(const Holding& holding) { return {holding.outer, holding.length, holding.pitch}; }

/// A larger team reads longer stretches of memory, but spends more of its time on adding up its totals.
bool wants_larger_team(const Holding& h, std::int64_t element_bytes) {
  const std::int64_t held = ceil_div(h.length, h.lanes * h.team);
  const std::int64_t stretch = h.team * h.across * h.lanes;
  if (held == 1) return false;
  return held > (h.lanes > 2 ? kUsualChunks : kUsualHeld / h.lanes) ||
         h.outer * h.pitch * h.team < kHeldInvocations || (stretch < kHeldStretch && held >= 12) ||
         (stretch * element_bytes < 64 && held >= 8) || (stretch * element_bytes < 16 && held >= 4);
}

}  // namespace

std::optional<Holding> find_holding(const Planner& planner, const Normalization& problem,
                                    const Epilogue& epilogue) {
  std::optional<Holding> found = extents_of(problem);
  if (!found || axis_to_cut(planner, problem.input) || axis_to_cut(planner, epilogue)) return {};
  Holding& h = *found;
  Epilogue aligned = epilogue;
  if (!aligned.align(held_space(h))) return {};
  const std::int64_t size = epilogue.output.element_bytes();
  if (h.pitch == 1 && epilogue.output.offset % 4 == 0)
    h.lanes = std::gcd(h.length, reduce_lanes(problem.input));
  if (h.lanes * size < 4) h.lanes = 1;
  if (h.lanes == 1 && !planner.has_native(epilogue.output.dtype)) return {};

  const std::int64_t chunks = h.length / h.lanes;
  const std::int64_t most = std::min<std::int64_t>(planner.limits().max_workgroup_size,
                                                   planner.limits().max_workgroup_bytes / kPassedBytes);
  h.across = h.pitch == 1 || (h.pitch < kHeldStretch && planner.prepared()) ? h.pitch : kHeldStretch;
  // Shorter stretches make room for longer rows.
  while (h.across == power_at_least(h.across) && h.across > 8 && chunks * h.across > kUsualHeld * most)
    h.across /= 2;
  while (2 * h.team * h.across <= most && wants_larger_team(h, size)) h.team *= 2;
  h.team = planner.tunable("TEAM", h.team);
  h.held = ceil_div(chunks, h.team);
  if (!planner.prepared()) h.held = power_at_least(h.held);
  if (h.held * h.lanes > kMostHeld || h.team * h.across > most) return {};
  const std::int64_t teams =
      std::min(planner.workgroup_size(h.team == 1 ? 256 : 128), most) / (h.team * h.across);
  h.threads = h.team * h.across * std::max<std::int64_t>(teams, 1);
  return found;
}

void dispatch_held(Planner& planner, const Normalization& problem, const Holding& holding,
                   Epilogue epilogue) {
  const auto& [outer, length, pitch, lanes, held, team, across, threads] = holding;
  DispatchBuilder builder(planner, "reduce/held.wgsl", epilogue.output.slot, planner.bakes());
  builder.library("floats");
  const Ints grid = pitch > 1 ? Ints{pitch, length, outer} : Ints{length, outer, 1};
  std::ignore = epilogue.align(held_space(holding));
  const Key input = declare_function_at(builder, "load", problem.input, {lanes}, grid);
  builder.parameter("output", declare_epilogue(builder, epilogue, DType::float32, {lanes}, 16, grid));
  builder.parameter("length", length);
  builder.parameter("rows", outer * pitch);
  builder.divisor("pitch", pitch, Dividend::any);
  builder.parameter("epsilon", std::bit_cast<std::uint32_t>(problem.epsilon));

  const auto total = [](std::string_view name, std::string_view type) {
    return Key::object({{"name", name}, {"type", type}});
  };
  std::vector totals{total("team_sum", problem.fold == Fold::standardize ? "vec2f" : "f32")};
  if (problem.fold != Fold::rms)
    totals.push_back(total(problem.fold == Fold::standardize ? "team_rough_sum" : "team_max", "f32"));
  Ints steps;
  for (std::int64_t step = 1; step < team; step *= 2) steps.push_back(step);
  const bool subgroups = planner.features().subgroups && across == 1 && team > 1 &&
                         threads == power_at_least(threads) && planner.tunable("SUBGROUPS", 1) == 1;
  builder.set({{"input", input},
               {"fold", fold_name(problem.fold)},
               {"totals", totals},
               {"steps", steps},
               {"subgroups", subgroups},
               {"pitched", pitch > 1},
               {"team", team},
               {"across", across},
               {"held", held},
               {"together", std::max<std::int64_t>(kFinishedTogether / lanes, 1)}});
  builder.finish(ceil_div(outer * pitch, threads / team), threads);
}

}  // namespace wgops::kernels
