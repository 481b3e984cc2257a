#include "ops/quantized/blocks.hpp"

#include <bit>

#include "core/fail.hpp"
#include "core/shape.hpp"

namespace wgops::ops {
namespace {

/// The slices that the indices choose, as int8 or uint8. They are taken as bytes where they are whole bytes.
Term gathered_levels(Term packed, std::int64_t axis, Term indices, std::int64_t bits) {
  if (packed.dtype() == DType::uint8) return unpack_bits(packed.gather(axis, indices), bits);
  if (axis + 1 == packed.rank() || packed.extent(-1) % 2 == 1)
    return packed.to(DType::int8).gather(axis, indices);
  const Term levels = unpack_bits(node("wgops.Bytes", {packed}).gather(axis, indices), 4).to(DType::int8);
  return packed.dtype() == DType::int4 ? (levels ^ 8) - 8 : levels;
}

Terms gather_block_quantized(Decomposition& terms) {
  terms.check_dtype(0, {DType::int4, DType::uint4, DType::uint8});
  terms.check_dtype(1, {DType::int32, DType::int64});
  const Term data = terms.input(0);
  const Term indices = terms.input(1);
  const Term scales = terms.float_input(2);
  const Term zero_points = terms.input(3);
  terms.check_dtype(3, {data.dtype()});
  const std::int64_t bits = bits_attribute(terms);
  const std::int64_t block = block_attribute(terms, 128);
  const auto axis_of = [&](std::string_view name, std::int64_t usual) {
    return static_cast<std::int64_t>(resolve_axis(name, terms.integer(name, usual), data.shape().size()));
  };
  const std::int64_t axis = axis_of("gather_axis", 0);
  const std::int64_t along = axis_of("quantize_axis", 1);
  const bool in_bytes = data.dtype() == DType::uint8;
  if (in_bytes && (along + 1 != data.rank() || (axis == along && bits < 8)))
    fail("gather_axis is {} and quantize_axis {}, but uint8 data is packed along its last axis", axis, along);
  const std::int64_t length = data.extent(along) * (in_bytes ? 8 / bits : 1);
  Shape blocks = data.shape();
  blocks[along] = ceil_div(length, block);
  check_shape(terms.request, 2, blocks);
  if (in_bytes) blocks[along] = ceil_div(blocks[along] * bits, 8);
  check_shape(terms.request, 3, blocks);

  const Term block_indices = axis == along ? where(both(indices >= -length, indices < length),
                                                   indices % length / block, static_cast<double>(length))
                                           : indices;
  const auto spread = [&](Term by_block) {
    if (axis == along) return by_block.floats();
    return repeat_blocks(by_block.floats(), along - (along > axis ? data.rank() : 0), block, length);
  };
  const Term zero = zero_points.given() ? spread(gathered_levels(zero_points, axis, block_indices, bits))
                                        : terms.number(DType::float32, in_bytes ? 1 << (bits - 1) : 0);
  const Term levels = gathered_levels(data, axis, indices, bits).floats();
  return {((levels - zero) * spread(scales.gather(axis, block_indices))).to(scales.dtype())};
}

}  // namespace

std::int64_t bits_attribute(const Decomposition& terms) {
  const std::int64_t bits = terms.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) fail<Unsupported>("bits is {}, but must be 2, 4 or 8", bits);
  return bits;
}

std::int64_t block_attribute(const Decomposition& terms, std::optional<std::int64_t> usual) {
  const std::int64_t block = terms.at_least("block_size", 16, usual);
  if (!std::has_single_bit(static_cast<std::uint64_t>(block)))
    fail("block_size is {}, but must be a power of two", block);
  return block;
}

Term unpack_bits(Term bytes, std::int64_t bits) {
  if (bits == 8) return bytes;
  Shape shape = bytes.shape();
  shape.back() *= 8 / bits;
  const Term shifts = (bytes.owner->iota(8 / bits) * bits).to(DType::uint8);
  return (shift_right(bytes.split(-1, {bytes.extent(-1), 1}), shifts) & ((1 << bits) - 1)).reshape(shape);
}

Term repeat_blocks(Term values, std::int64_t axis, std::int64_t block, std::int64_t length) {
  axis = values.position(axis);
  block = std::min(block, std::max<std::int64_t>(length, 1));
  const Term column = values.split(axis, {values.extent(axis), 1});
  Shape wide = column.shape();
  wide[axis + 1] = block;
  Shape joined = values.shape();
  joined[axis] *= block;
  return column.expand(wide).reshape(joined).slice(axis, 0, length);
}

Operators block_gather_operators() {
  return {
      {.id = "com.microsoft.GatherBlockQuantized",
       .summary = "A Gather from a table that is quantized in blocks. Only the chosen slices are unpacked.",
       .dtypes = "int4, uint4 or uint8 data, with float32, float16 or bfloat16 scales",
       .inputs = {{.name = "data", .summary = "as uint8, packed along its last axis", .four_bit = true},
                  {"indices", "", "int32 or int64. One out of range gives zeros"},
                  {"scales", "", "the shape of data, with one element for each block"},
                  {.name = "zero_points",
                   .summary = "one for each block, packed as data is (default 0, or for uint8 the middle)",
                   .optional = true,
                   .four_bit = true}},
       .outputs = {{"output", "", "as of a Gather, in the dtype of scales"}},
       .attributes = {{"bits", "2, 4 (default) or 8, for uint8 data"},
                      {"block_size", "a power of two from 16 on (default 128)"},
                      {"gather_axis", "integer (default 0)"},
                      {"quantize_axis", "integer (default 1)"}},
       .decompose = gather_block_quantized,
       .has_kernel = true}};
}

}  // namespace wgops::ops
