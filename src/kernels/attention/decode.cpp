#include "kernels/attention/decode.hpp"

#include <algorithm>
#include <bit>

#include "core/shape.hpp"
#include "kernels/map/function.hpp"

namespace wgops::kernels {
namespace {

constexpr std::string_view kDecodeVariant = "attention_decode";
constexpr std::int64_t kDecodeThreads = 256;
constexpr std::int64_t kMostDecodedSize = 512;
/// Up to here one workgroup is through a head's keys sooner than a second dispatch could merge the parts.
constexpr std::int64_t kMostUnsplitKeys = 1024;
constexpr std::int64_t kDecodeWorkgroups = 512;

std::int64_t splits_of(const Planner& planner, const Decoding& problem) {
  const std::int64_t keys =
      problem.window > 0 ? std::min(problem.window, problem.most_keys) : problem.most_keys;
  const std::int64_t heads = problem.batch * problem.heads;
  const std::int64_t usual =
      keys <= kMostUnsplitKeys ? 1
                               : std::min(ceil_div(keys, kDecodeThreads), ceil_div(kDecodeWorkgroups, heads));
  const std::int64_t room = planner.binding_bytes() / (heads * round_up(4 * (problem.size + 1), 16));
  return std::max<std::int64_t>(std::min(planner.tunable("SPLITS", usual), room), 1);
}

void dispatch_decoding(Planner& planner, const Decoding& problem, const View& output) {
  const std::int64_t heads = problem.batch * problem.heads;
  const std::int64_t splits = splits_of(planner, problem);
  const std::int64_t part_floats = heads * splits * (problem.size + (splits > 1 ? 1 : 0));
  const View parts = splits > 1 ? planner.temporary({DType::float32, {part_floats}}) : output;

  DispatchBuilder builder(planner, "attention/decode.wgsl", parts.slot, planner.bakes());
  const std::int64_t bytes =
      problem.batch * problem.key_heads * problem.capacity * problem.size * problem.keys.element_bytes();
  for (const View* cache : {&problem.keys, &problem.values}) builder.also_writes(cache->slot);
  for (const auto& [name, cache] : {std::pair("keys", problem.keys), std::pair("values", problem.values)}) {
    const ByteRange range{cache.offset, cache.offset + bytes};
    builder.parameter(name, (cache.offset - builder.bind(name, cache.slot, range, "vec4u")) / 16);
  }
  builder.bind_words("output", parts, part_floats, "f32");
  builder.library("floats");
  builder.formats({dtype_name(problem.keys.dtype)});
  builder.divisor("splits", splits, Dividend::any);
  builder.divisor("heads", problem.heads, Dividend::any);
  builder.divisor("group", problem.heads / problem.key_heads, Dividend::any);
  builder.parameter("lengths", {problem.capacity, problem.most_keys,
                                problem.window > 0 ? problem.window : problem.most_keys});
  builder.parameter("factors", {std::bit_cast<std::uint32_t>(problem.scale),
                                std::bit_cast<std::uint32_t>(problem.softcap)});
  builder.set({{"token", declare_function(builder, "token", problem.token, {4})},
               {"position", declare_function(builder, "position", problem.position, {1})},
               {"format", dtype_name(problem.keys.dtype)},
               {"size", problem.size},
               {"capped", problem.softcap > 0},
               {"split", splits > 1}});
  builder.finish(heads * splits, kDecodeThreads);
  if (splits == 1) return;

  DispatchBuilder merge(planner, "attention/merge.wgsl", output.slot, planner.bakes());
  merge.bind_words("parts", parts, part_floats, "f32");
  merge.bind_words("output", output, heads * problem.size, "f32");
  merge.divisor("size", problem.size, Dividend::any);
  merge.parameter("counts", {heads * problem.size, splits});
  merge.finish(ceil_div(heads * problem.size, 64), 64);
}

}  // namespace

bool can_decode(const Planner& planner, std::int64_t size) {
  const std::string_view asked = planner.asked_variant();
  return size <= kMostDecodedSize && planner.limits().max_workgroup_size >= kDecodeThreads &&
         planner.limits().max_workgroup_bytes >= Limits{}.max_workgroup_bytes &&
         planner.limits().max_storage_buffers >= Limits{}.max_storage_buffers &&
         (!asked.starts_with("attention") || asked == kDecodeVariant);
}

void plan_decoding(Planner& planner, const Decoding& problem, const View& output) {
  planner.choose(fmt::format("attention, {}, one query", dtype_name(problem.keys.dtype)),
                 {{kDecodeVariant, "one query reads the cache once"}});
  dispatch_decoding(planner, problem, output);
}

}  // namespace wgops::kernels
