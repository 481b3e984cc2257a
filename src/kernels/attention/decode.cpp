#include "kernels/attention/decode.hpp"

#include <algorithm>
#include <bit>

#include "core/shape.hpp"
#include "kernels/map/function.hpp"

namespace wgops::kernels {
namespace {

constexpr std::int64_t kDecodeThreads = 256;
constexpr std::int64_t kMostDecodedSize = 512;
/// Up to so many elements of keys, one workgroup is through them sooner than a second dispatch could merge
/// parts.
constexpr std::int64_t kMostUnsplitElements = 1 << 17;
constexpr std::int64_t kDecodeWorkgroups = 264;
/// So many heads share a workgroup's loads, and their sums still fit its registers.
constexpr std::int64_t kMostSharingHeads = 4;

struct DecodeLayout {
  std::int64_t threads = kDecodeThreads;
  std::int64_t heads = 1;  ///< of a workgroup
  std::int64_t quads = 1;  ///< a team takes four times as many keys of a tile
  std::int64_t splits = 1;

  std::int64_t workgroup_bytes(std::int64_t size) const {
    const std::int64_t team = size / 8;
    const std::int64_t fours = heads * quads;
    return 16 * (threads / team * (fours + std::max(fours * (team + 1), 2 * team + 1)) +
                 (heads + 2) * 2 * team + 4);
  }
};

DecodeLayout layout_of(const Planner& planner, const Decoding& problem) {
  const std::int64_t keys =
      problem.window > 0 ? std::min(problem.window, problem.most_keys) : problem.most_keys;
  const std::int64_t heads = problem.batch * problem.heads;
  // A short cache is bound by latency: each head has a workgroup, with as many loads in flight as it can
  // hold.
  const bool is_short = keys * problem.size <= kMostUnsplitElements;
  const bool spreads = is_short && heads < kDecodeWorkgroups;
  DecodeLayout layout{
      std::max(planner.workgroup_size(spreads ? 2 * kDecodeThreads : kDecodeThreads), kDecodeThreads),
      planner.tunable("HEADS", spreads ? 1 : kMostSharingHeads)};
  const std::int64_t group = problem.heads / problem.key_heads;
  while (group % layout.heads != 0) --layout.heads;
  layout.quads = planner.tunable("UNROLL", layout.heads == 1 && problem.keys.element_bytes() < 4 ? 2 : 1);
  while (layout.workgroup_bytes(problem.size) > planner.limits().max_workgroup_bytes) {
    if (layout.quads > 1) {
      layout.quads = 1;
    } else if (layout.threads > kDecodeThreads) {
      layout.threads = kDecodeThreads;
    } else if (layout.heads > 1) {
      while (group % --layout.heads != 0) continue;
    } else {
      layout.threads /= 2;
    }
  }
  const std::int64_t tile = layout.threads / (problem.size / 8) * 4 * layout.quads;
  const std::int64_t usual =
      is_short ? 1 : std::min(ceil_div(keys, tile), kDecodeWorkgroups * layout.heads / heads);
  const std::int64_t room = planner.binding_bytes() / (heads * round_up(4 * (problem.size + 1), 16));
  layout.splits = std::max<std::int64_t>(std::min(planner.tunable("SPLITS", usual), room), 1);
  return layout;
}

void dispatch_decoding(Planner& planner, const Decoding& problem, const View& output) {
  const std::int64_t heads = problem.batch * problem.heads;
  const DecodeLayout layout = layout_of(planner, problem);
  const std::int64_t splits = layout.splits;
  const std::int64_t result_words = heads * problem.size * output.element_bytes() / 4;
  const std::int64_t part_words = splits > 1 ? heads * splits * (problem.size + 1) : result_words;
  const View parts = splits > 1 ? planner.temporary({DType::float32, {part_words}}) : output;

  DispatchBuilder builder(planner, "attention/decode.wgsl", parts.slot, planner.bakes());
  const std::int64_t bytes =
      problem.batch * problem.key_heads * problem.capacity * problem.size * problem.keys.element_bytes();
  if (problem.position) {
    for (const View* cache : {&problem.keys, &problem.values}) builder.also_writes(cache->slot);
    builder.set({{"position", declare_function(builder, "position", *problem.position, {1})}});
  }
  for (const auto& [name, cache] : {std::pair("keys", problem.keys), std::pair("values", problem.values)}) {
    const ByteRange range{cache.offset, cache.offset + bytes};
    builder.parameter(name, (cache.offset - builder.bind(name, cache.slot, range, "vec4u")) / 16);
  }
  builder.bind_words("output", parts, part_words, "u32");
  builder.library("floats");
  builder.formats({dtype_name(problem.keys.dtype), dtype_name(output.dtype)});
  builder.divisor("splits", splits, Dividend::any);
  builder.divisor("heads", problem.heads, Dividend::any);
  builder.divisor("group", problem.heads / problem.key_heads, Dividend::any);
  builder.parameter("lengths", {problem.capacity, problem.most_keys,
                                problem.window > 0 ? problem.window : problem.most_keys});
  builder.parameter("factors", {std::bit_cast<std::uint32_t>(problem.scale),
                                std::bit_cast<std::uint32_t>(problem.softcap)});
  builder.set({{"token", declare_function(builder, "token", problem.token, {4})},
               {"appends", problem.position.has_value()},
               {"heads", layout.heads},
               {"quads", layout.quads},
               {"adders", std::min<std::int64_t>(layout.threads / (problem.size / 4 + 1), 8)},
               {"format", dtype_name(problem.keys.dtype)},
               {"result_format", dtype_name(output.dtype)},
               {"size", problem.size},
               {"capped", problem.softcap > 0},
               {"split", splits > 1}});
  builder.finish(heads / layout.heads * splits, layout.threads);
  if (splits == 1) return;

  DispatchBuilder merge(planner, "attention/merge.wgsl", output.slot, planner.bakes());
  merge.bind_words("parts", parts, part_words, "f32");
  merge.bind_words("output", output, result_words, "u32");
  merge.formats({dtype_name(output.dtype)});
  merge.set({{"result_format", dtype_name(output.dtype)}});
  merge.divisor("size", problem.size, Dividend::any);
  merge.parameter("counts", {heads * problem.size, splits});
  merge.finish(ceil_div(heads * problem.size / 2, 64), 64);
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
