#include <algorithm>

#include "kernels/plan.hpp"

namespace wgops::kernels {

const std::vector<Variant>& all_variants() {
  static const std::vector<Variant> variants = [] {
    const Tunable size{"WORKGROUP_SIZE", {64, 128, 256, 512}};
    const Tunable bake{"BAKE", {0, 1}};
    const Tunable chunks{"CHUNKS", {1, 2, 4}};
    const Tunable native_half{"NATIVE_HALF", {0, 1}};
    const Tunable tile_bytes{"TILE_BYTES", {3072, 5120, 7168, 9216, 15360}};
    const Tunable read_bytes{"READ_BYTES", {4, 8, 16}};
    const Tunable order{"ORDER", {0, 1}};
    const Tunable team{"TEAM", {1, 2, 4, 8, 16, 32, 64, 128, 256}};
    const Tunable splits{"SPLITS", {1, 2, 3, 4, 6, 8, 16, 32, 64, 256}};
    const Tunable unroll{"UNROLL", {1, 2, 4}};
    const Tunable subgroups{"SUBGROUPS", {0, 1}};
    const Ints tile_sides{8, 16, 24, 32, 40, 48, 64, 80, 96, 128, 256};
    const std::vector<Tunable> tiles{size,
                                     bake,
                                     {"TILE_ROWS", tile_sides},
                                     {"TILE_COLUMNS", tile_sides},
                                     {"BLOCK_ROWS", {4, 8, 16}},
                                     {"BLOCK_COLUMNS", {4, 8}},
                                     {"TILE_DEPTH", {4, 8, 16, 32, 64}},
                                     {"SLICES", {1, 2, 4, 8}},
                                     {"BUFFERS", {1, 2}}};
    std::vector<Tunable> split_tiles = tiles;
    split_tiles.push_back({"SUM_SPLITS", {2, 3, 4, 6, 8, 16, 32, 64, 256}});
    return std::vector<Variant>{
        {"map_runs",
         "16 output bytes an invocation, each operand read as one or two runs",
         {size, bake, chunks, native_half, {"CHUNK_BYTES", {4, 8, 16}}}},
        {"map_gather", "one output word an invocation, each element addressed alone", {size, native_half}},
        {"map_parts", "as map_runs, for several outputs in turns", {size, bake, native_half}},
        {"permute_blocks",
         "aligned blocks transposed in registers",
         {size, bake, read_bytes, order, {"LANES", {2, 4, 8, 16, 32}}, {"STACK", {1, 2, 4, 8}}}},
        {"permute_tile",
         "a tile of any axes through workgroup memory",
         {size, bake, tile_bytes, order, {"RUN_WORDS", {16, 32, 64, 128, 256}}}},
        {"resample_march",
         "a few columns an invocation, marching down a strip of rows in registers",
         {size,
          bake,
          native_half,
          {"ROW_BYTES", {1, 2, 4, 8, 16, 32}},
          {"STRIP_ROWS", {2, 4, 8, 16, 32, 64}},
          {"WHOLE_PIXELS", {0, 1}},
          {"SHARE_WORDS", {0, 1}},
          {"PASS_WORDS", {0, 1}},
          {"STAGE_STORES", {0, 1}}}},
        {"resample_tile",
         "rows filtered into workgroup memory, then columns out of it",
         {size,
          bake,
          tile_bytes,
          read_bytes,
          native_half,
          {"ROW_GROUPS", {1, 2, 4, 8, 16}},
          {"TAP_UNROLL", {1, 2, 4}}}},
        {"resample_channels",
         "16 output bytes of one pixel an invocation, sharing their taps",
         {size, bake, chunks, native_half}},
        {"resample_gather",
         "one output word an invocation, each element filtered alone",
         {size, native_half}},
        {"resample_passes", "a few axes at a time, through float32 scratch", {size, bake, native_half}},
        {"reduce_rows",
         "a team of invocations for each row, or for each segment of a long one",
         {size, bake, team, splits, unroll, subgroups}},
        {"reduce_columns",
         "a few columns an invocation, walking down them",
         {size, bake, team, splits, unroll, subgroups, {"STRETCH", {4, 8, 32, 128}}}},
        {"normalize_rows",
         "a workgroup folds its rows and then writes them",
         {size, bake, team, unroll, subgroups}},
        {"normalize_held",
         "a team holds a row in its registers, whose elements may lie far apart",
         {size, bake, team, subgroups}},
        {"normalize_passes", "a reduction, and then a map", {size, bake, team, splits, unroll, subgroups}},
        {"matmul_tiled", "blocks of sums in registers, fed through workgroup memory", tiles},
        {"matmul_split", "as matmul_tiled, with each sum split among workgroups", split_tiles},
        {"matmul_winograd", "as matmul_tiled, for pairs of outputs that share the products of three taps",
         split_tiles},
        {"window_direct", "a few windows an invocation, in registers", {size, bake, {"SLIDE", {1, 2, 4, 8}}}},
        {"window_patch",
         "windows over a patch of a planar image in workgroup memory",
         {size, bake, {"SLIDE", {1, 2, 4, 8}}, {"FAN_GROUPS", {1, 2, 4, 8}}, {"TURNS", {1, 2, 4}}}},
        {"attention_tiled",
         "a tile of queries goes through the keys, and no score is stored",
         {bake,
          {"QUERIES", {16, 32, 64, 128}},
          {"KEYS", {32, 64, 128}},
          {"QUERY_BLOCK", {4, 8}},
          {"ACROSS", {8, 16}},
          {"STAGED", {8, 16, 32}}}},
        {"attention_decode",
         "one query goes through a cache, and adds its own key and value",
         {size, bake, splits, {"UNROLL", {1, 2}}, {"HEADS", {1, 2, 3, 4}}}},
        {"quantized_rows",
         "a few rows in workgroup memory meet each packed weight once",
         {size, bake, team, read_bytes}},
        {"quantized_half", "as quantized_tiled, with short runs of terms summed in float16", split_tiles},
        {"quantized_tiled", "as matmul_tiled, with the weights unpacked as they are staged", split_tiles},
        {"quantize_dynamic", "a range in parts, which every workgroup of the rounding merges", {size, bake}},
        {"sort_merge",
         "tiles sorted in workgroup memory, and then merged",
         {size, {"SORT_TILE", {16, 256, 1024}}}},
        {"scatter_last", "each update marks its place with an atomic maximum", {size}},
        {"suppress_boxes", "a workgroup for each class tries its boxes against those it has kept", {size}},
        {"roi_bins", "an invocation pools one bin", {size, bake}},
        {"recurrent_resident", "one workgroup takes a small state through many steps", {size}},
        {"recurrent_steps", "a dispatch for each step, with the units shared out", {size}},
        {"recurrent_columns", "a team takes one column of a state through many steps", {size}},
        {"scan_serial", "running sums of short pieces, one an invocation", {size, bake}},
        {"matmul_stream",
         "a reduction of the elementwise product",
         {size, bake, team, splits, unroll, subgroups}},
    };
  }();
  return variants;
}

const Variant* find_variant(std::string_view name) {
  const auto found = std::ranges::find(all_variants(), name, &Variant::name);
  return found == all_variants().end() ? nullptr : &*found;
}

bool is_tunable(std::string_view name) {
  return name == "FUSE" || std::ranges::any_of(all_variants(), [&](const Variant& variant) {
           return std::ranges::count(variant.tunables, name, &Tunable::name) > 0;
         });
}

}  // namespace wgops::kernels
