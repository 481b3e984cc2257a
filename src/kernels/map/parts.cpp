#include "kernels/map/parts.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/flat_output.hpp"
#include "kernels/map/function.hpp"
#include "kernels/map/map.hpp"
#include "kernels/map/sources.hpp"

namespace wgops::kernels {
namespace {

/// Each lengthens the shader.
constexpr std::size_t kMaxParts = 16;
/// Of all outputs in one round, which the cache holds with ease.
constexpr std::int64_t kRoundBytes = 2 << 20;

std::int64_t bytes_of(const MapPart& part) {
  return volume(part.expression.space) * part.expression.element_bytes();
}

void emit_parts(Planner& planner, std::span<const MapPart> parts, std::int64_t all_bytes) {
  DispatchBuilder builder(planner, "map/parts.wgsl", parts[0].output.slot, planner.bakes());
  const std::int64_t threads = planner.workgroup_size(256);
  const std::int64_t rounds = ceil_div(all_bytes, kRoundBytes);
  std::int64_t round_groups = 0;
  std::vector<Key> keys;
  for (const auto& [expression, output] : parts) {
    const std::string name = fmt::format("output{}", keys.size());
    const FlatPiece whole{0, volume(expression.space), 16, true};
    const std::int64_t groups = ceil_div(whole.count * output.element_bytes(), 16 * threads * rounds);
    builder.set_written(output.slot);
    builder.parameter(name + "_groups", groups);
    round_groups += groups;
    const Key body = declare_function(builder, fmt::format("compute{}", keys.size()), expression,
                                      {16 / output.element_bytes()});
    keys.push_back(Key::object({{"body", body}, {"output", declare_chunks(builder, name, output, whole)}}));
  }
  builder.divisor("round_groups", round_groups, Dividend::any);
  builder.set({{"parts", keys}});
  builder.finish(rounds * round_groups, threads);
}

}  // namespace

std::size_t joinable_parts(const Planner& planner, std::span<const MapPart> parts) {
  std::int64_t bindings = 0;
  for (std::size_t count = 0; count < std::min(parts.size(), kMaxParts); ++count) {
    const MapPart& part = parts[count];
    const ByteRange written{part.output.offset, part.output.offset + bytes_of(part)};
    const Sources sources(planner, part.expression.leaves);
    bindings += 1 + sources.bindings();
    const auto shares_buffer = [&](const MapPart& other) {
      const auto reads_it = [&](const Leaf& leaf) {
        return leaf.kind == Leaf::Kind::load &&
               (planner.same_buffer(leaf.slot, part.output.slot) ||
                (leaf.lookup && planner.same_buffer(leaf.lookup->slot, part.output.slot)));
      };
      return (&other != &part && planner.same_buffer(other.output.slot, part.output.slot)) ||
             std::ranges::any_of(other.expression.leaves, reads_it);
    };
    if (written.begin % 16 != 0 || !planner.fits(part.output.slot, written) ||
        !planner.reaches(part.output.slot, written, 16) || !addressable(planner, part.expression) ||
        bindings > planner.limits().max_storage_buffers ||
        std::ranges::any_of(parts.first(std::min(parts.size(), kMaxParts)), shares_buffer)) {
      return count;
    }
  }
  return std::min(parts.size(), kMaxParts);
}

void plan_parts(Planner& planner, std::span<const MapPart> parts) {
  std::int64_t bytes = 0;
  for (const MapPart& part : parts) bytes += bytes_of(part);
  const bool small = bytes < kSmallOutputBytes;
  std::vector<Candidate> candidates{
      {"map_parts", "the outputs come from the same stretches of memory"},
      {"map_runs", "each output by itself"},
      {"map_gather", "the outputs are small, and this shader serves every shape"}};
  if (small) std::ranges::reverse(candidates);
  const std::string_view variant = planner.choose(
      fmt::format("map, several outputs, {}-byte{}", parts[0].output.element_bytes(), small ? ", small" : ""),
      candidates);
  if (variant == "map_parts") return emit_parts(planner, parts, bytes);
  for (const MapPart& part : parts) emit_map(planner, variant, part.expression, part.output);
}

}  // namespace wgops::kernels
