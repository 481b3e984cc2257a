#include "kernels/flat_output.hpp"

#include <algorithm>

#include "core/shape.hpp"

namespace wgops::kernels {
namespace {

std::int64_t count_chunks(const View& output, const FlatPiece& piece) {
  const std::int64_t size = output.element_bytes();
  return ceil_div((output.offset + piece.first * size) % 4 + piece.count * size, piece.chunk_bytes);
}

}  // namespace

std::vector<FlatPiece> flat_pieces(const Planner& planner, const View& output, std::int64_t count,
                                   std::int64_t chunk_bytes) {
  const std::int64_t size = output.element_bytes();
  const ByteRange range{output.offset, output.offset + count * size};
  const std::int64_t word = std::max<std::int64_t>(size, 4);
  if (chunk_bytes == 0 || range.begin % size != 0) return {{0, count, word}};
  const std::int64_t begin = round_up(range.begin, chunk_bytes);
  const std::int64_t end =
      planner.reaches(output.slot, range, chunk_bytes) ? range.end : round_down(range.end, chunk_bytes);
  if (end <= begin) return {{0, count, word}};
  const std::int64_t head = (begin - range.begin) / size;
  const std::int64_t body = (end - begin) / size;
  std::vector<FlatPiece> pieces{
      {0, head, word}, {head, body, chunk_bytes, true}, {head + body, count - head - body, word}};
  std::erase_if(pieces, [](const FlatPiece& piece) { return piece.count == 0; });
  return pieces;
}

Key declare_chunks(DispatchBuilder& builder, const std::string& name, const View& output,
                   const FlatPiece& piece) {
  const std::int64_t size = output.element_bytes();
  const std::int64_t begin = output.offset + piece.first * size;
  const std::int64_t end = begin + piece.count * size;
  const std::int64_t vector_bytes = piece.aligned ? piece.chunk_bytes : 4;
  const std::int64_t aligned = round_down(begin, vector_bytes);
  const std::int64_t origin = builder.bind(name, output.slot, {begin, end}, vector_type(vector_bytes));
  builder.parameter(name + "_first_vector", (aligned - origin) / vector_bytes);
  builder.parameter(name + "_first_index", piece.first - (begin - aligned) / size);
  builder.parameter(name + "_chunks", count_chunks(output, piece));
  builder.parameter(name + "_owned_bytes", {begin - aligned, end - aligned});
  return Key::object({{"name", name},
                      {"words", piece.chunk_bytes / 4},
                      {"lanes", piece.chunk_bytes / size},
                      {"vector_words", vector_bytes / 4},
                      {"vectors", piece.chunk_bytes / vector_bytes}});
}

void finish_flat(DispatchBuilder& builder, const View& output, const FlatPiece& piece,
                 std::int64_t chunks_each, Repeats repeats) {
  const std::int64_t chunks = count_chunks(output, piece);
  builder.set({{"output", declare_chunks(builder, "output", output, piece)}, {"chunks_each", chunks_each}});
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
