#include "kernels/recurrent/recurrent.hpp"

#include <algorithm>
#include <bit>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/map/function.hpp"
#include "kernels/map/map.hpp"

namespace wgops::kernels {
namespace {

/// So that no dispatch runs long enough for a driver's watchdog.
constexpr std::int64_t kMostStepsInDispatch = 128;
constexpr std::int64_t kLeastTeam = 4;

/// A power of two for which each invocation has so many vectors of workgroup memory.
std::int64_t threads_with(const Planner& planner, std::int64_t usual, std::int64_t vectors) {
  const std::int64_t room = planner.limits().max_workgroup_bytes / (16 * vectors);
  return power_at_most(std::clamp(planner.workgroup_size(usual), kLeastTeam, room));
}

std::int64_t float_bits(double value) { return std::bit_cast<std::uint32_t>(static_cast<float>(value)); }

void declare_activations(DispatchBuilder& builder, const RecurrenceSpec& spec, std::int64_t directions) {
  std::vector<std::string_view> names;
  for (const std::int64_t activation : spec.activations) {
    const std::size_t i = names.size();
    builder.parameter(fmt::format("coefficients{}", i),
                      {float_bits(spec.alphas[i]), float_bits(spec.betas[i])});
    names.push_back(kRecurrentActivations.at(activation).name);
  }
  builder.parameter("clip", float_bits(spec.clip));
  builder.library("floats");
  builder.set({{"activations", names}, {"own_activations", std::ssize(names) / directions}});
}

}  // namespace

void plan_recurrence(Planner& planner, const Recurrence& problem, const View& output) {
  const std::int64_t hidden = problem.hidden;
  const std::int64_t resident_threads = threads_with(planner, 256, 1);
  std::vector<Candidate> candidates{{"recurrent_steps", "a step's product is large enough to share out"}};
  if (hidden * kLeastTeam <= resident_threads)
    candidates.insert(candidates.begin(), {"recurrent_resident", "one workgroup holds a whole state"});
  const bool resident = planner.choose(fmt::format("recurrence, {} gates", problem.gate_count), candidates) ==
                        "recurrent_resident";
  const std::int64_t rows = resident ? 1 : std::min(problem.batch, kLeastTeam);
  const std::int64_t threads = threads_with(planner, resident ? 256 : 128, rows);
  const std::int64_t team = resident
                                ? kLeastTeam
                                : std::clamp<std::int64_t>(power_at_least(ceil_div(hidden, 4)), kLeastTeam,
                                                           std::min<std::int64_t>(threads, 32));
  const std::int64_t plane = problem.directions * problem.batch * hidden;
  View states = output;
  states.offset += 4 * problem.steps * plane;
  emit_map(planner, "map_runs", problem.initial, states);

  // A GRU that resets its state before the product needs all of it first, and so takes two ticks for a step.
  const std::int64_t phases = problem.gate_count == 3 && !problem.spec.other_form ? 2 : 1;
  const std::int64_t stretch = resident ? kMostStepsInDispatch : 1;
  for (std::int64_t tick = 0; tick < problem.steps * phases; tick += stretch) {
    DispatchBuilder builder(planner, "recurrent/cells.wgsl", output.slot, false);
    builder.bind_words("output", output, (problem.steps + kStatePlanes) * plane, "f32");
    declare_activations(builder, problem.spec, problem.directions);
    builder.set({{"functions", std::vector{declare_function(builder, "gates", problem.gates, {1}),
                                           declare_function(builder, "weights", problem.weights,
                                                            {4, hidden % 4 == 0 ? 0 : kAnyStart}),
                                           declare_function(builder, "extras", problem.extras, {1}),
                                           declare_function(builder, "lengths", problem.lengths, {1})}},
                 {"gate_count", problem.gate_count},
                 {"other_form", problem.spec.other_form},
                 {"phases", phases},
                 {"rows", rows},
                 {"team", team}});
    builder.parameter("sizes", {problem.steps, problem.directions, problem.batch, hidden});
    builder.parameter("ticks", {tick, std::min(tick + stretch, problem.steps * phases)});
    builder.parameter("reversed", problem.spec.reverse ? problem.directions - 1 : -1);
    const std::int64_t unit_tiles = ceil_div(hidden, threads / team);
    const std::int64_t row_tiles = ceil_div(problem.batch, rows);
    builder.index_map(
        "tile_of", {0, 0, 0},
        {{unit_tiles, {threads / team, 0, 0}}, {row_tiles, {0, rows, 0}}, {problem.directions, {0, 0, 1}}},
        Dividend::any);
    builder.finish(unit_tiles * row_tiles * problem.directions, threads);
  }
}

void plan_linear_recurrence(Planner& planner, const LinearRecurrence& problem, const View& output) {
  planner.choose("linear attention", {{"recurrent_columns", "each column of a state needs no other"}});
  const std::int64_t team = std::min<std::int64_t>(power_at_least(ceil_div(problem.key_size, 8)), 64);
  const std::int64_t threads = std::max(threads_with(planner, 128, 1), team);
  const std::int64_t heads = problem.batch * problem.heads;
  const std::int64_t state = heads * problem.key_size * problem.value_size;
  emit_map(planner, "map_runs", problem.initial, output);
  for (std::int64_t step = 0; step < problem.steps; step += kMostStepsInDispatch) {
    DispatchBuilder builder(planner, "recurrent/linear.wgsl", output.slot, false);
    builder.bind_words("output", output, state + heads * problem.steps * problem.group * problem.value_size,
                       "f32");
    builder.set({{"functions", std::vector{declare_function(builder, "queries", problem.queries, {1}),
                                           declare_function(builder, "keys", problem.keys, {1}),
                                           declare_function(builder, "values", problem.values, {1}),
                                           declare_function(builder, "decays", problem.decays, {1}),
                                           declare_function(builder, "rates", problem.rates, {1})}},
                 {"delta", problem.delta},
                 {"team", team},
                 {"held", ceil_div(problem.key_size, team)}});
    builder.parameter("sizes", {problem.heads, problem.group, problem.key_size, problem.value_size});
    builder.parameter("steps", {step, std::min(step + kMostStepsInDispatch, problem.steps), problem.steps});
    builder.parameter("answers", state);
    const std::int64_t tiles = ceil_div(problem.value_size, threads / team);
    builder.index_map(
        "tile_of", {0, 0, 0},
        {{tiles, {threads / team, 0, 0}}, {problem.heads, {0, 1, 0}}, {problem.batch, {0, 0, 1}}},
        Dividend::any);
    builder.finish(tiles * heads, threads);
  }
}

}  // namespace wgops::kernels
