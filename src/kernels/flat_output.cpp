#include "kernels/flat_output.hpp"

#include <algorithm>

#include "core/shape.hpp"

namespace wgops::kernels {

std::vector<FlatPiece> flat_pieces(const Planner& planner, const View& output, std::int64_t count,
                                   bool wide) {
  const std::int64_t size = output.element_bytes();
  const ByteRange range{output.offset, output.offset + count * size};
  const std::int64_t begin = round_up(range.begin, 16);
  const std::int64_t end = planner.reaches(output.slot, range, 16) ? range.end : round_down(range.end, 16);
  if (!wide || end <= begin) return {{0, count, 4}};
  const std::int64_t head = (begin - range.begin) / size;
  const std::int64_t body = (end - begin) / size;
  std::vector<FlatPiece> pieces{{0, head, 4}, {head, body, 16}, {head + body, count - head - body, 4}};
  std::erase_if(pieces, [](const FlatPiece& piece) { return piece.count == 0; });
  return pieces;
}

void finish_flat(DispatchBuilder& builder, const View& output, const FlatPiece& piece,
                 std::int64_t chunks_each, Repeats repeats) {
  const std::int64_t size = output.element_bytes();
  const std::int64_t begin = output.offset + piece.first * size;
  const std::int64_t end = begin + piece.count * size;
  const std::int64_t aligned = round_down(begin, piece.chunk_bytes);
  const std::int64_t chunks = ceil_div(end - aligned, piece.chunk_bytes);
  const std::int64_t origin =
      builder.bind("output", output.slot, {begin, end}, vector_type(piece.chunk_bytes));
  builder.parameter("first_chunk", (aligned - origin) / piece.chunk_bytes);
  builder.parameter("first_index", piece.first - (begin - aligned) / size);
  builder.parameter("chunks", chunks);
  builder.parameter("owned_bytes", {begin - aligned, end - aligned});
  builder.set({{"chunk_words", piece.chunk_bytes / 4},
               {"lanes", piece.chunk_bytes / size},
               {"word_lanes", 4 / size},
               {"chunks_each", chunks_each}});
  const std::int64_t workgroup_size = builder.planner().workgroup_size(256);
  std::int64_t workgroups = ceil_div(chunks, workgroup_size * chunks_each);
  std::vector<MapAxis> order{{workgroups, {1}}};
  if (repeats.count > 1) {
    const std::int64_t each = ceil_div(repeats.bytes, workgroup_size * chunks_each * piece.chunk_bytes);
    workgroups = round_up(workgroups, repeats.count * each);
    order = {{repeats.count, {each}}, {each, {1}}, {1, {repeats.count * each}}};
  }
  builder.index_map("workgroup_place", {0}, order, Dividend::any);
  builder.finish(workgroups, workgroup_size);
}

}  // namespace wgops::kernels
