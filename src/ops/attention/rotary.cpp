#include "ops/attention/rotary.hpp"

#include "core/fail.hpp"
#include "core/shape.hpp"

namespace wgops::ops {
namespace {

/// `cosines` and `sines` are (batch or 1, tokens, pairs or more).
Terms rotate_heads(Decomposition& terms, Term cosines, Term sines, std::int64_t usual_size) {
  const Term x = terms.float_input(0);
  terms.check_rank(0, {3, 4});
  std::int64_t size = x.extent(-1);
  if (x.rank() == 3) {
    const std::int64_t heads = terms.at_least("num_heads", usual_size > 0 ? 0 : 1, 0);
    size = heads > 0 ? size / heads : usual_size;
    if (size == 0 || x.extent(2) % size != 0 || (heads > 0 && x.extent(2) % heads != 0))
      fail("the input is {}, which is no whole number of heads for num_heads {}", to_string(x.spec()), heads);
  }
  const std::int64_t given = terms.at_least("rotary_embedding_dim", 0, 0);
  const std::int64_t turned = given > 0 ? given : size;
  if (turned % 2 != 0 || turned > size || cosines.extent(-1) < turned / 2)
    fail("{} elements of each head would turn, but a head has {}, and cos_cache {} pairs", turned, size,
         cosines.extent(-1));
  const std::int64_t tokens = x.extent(x.rank() == 3 ? 1 : 2);
  if (cosines.extent(1) != tokens || (cosines.extent(0) != 1 && cosines.extent(0) != x.extent(0)))
    fail("the input is {}, but the positions are {} by {}", to_string(x.spec()), cosines.extent(0),
         cosines.extent(1));
  const auto for_each_head = [&](Term table) {
    const Term pairs = table.slice(2, 0, turned / 2).floats();
    return x.rank() == 3 ? pairs.split(2, {1, turned / 2}) : pairs.split(1, {1, tokens});
  };
  const Term heads = x.rank() == 3 ? x.split(2, {x.extent(2) / size, size}) : x;
  const Term y =
      rotate(heads.floats(), for_each_head(cosines), for_each_head(sines), terms.flag("interleaved"));
  return {y.to(x.dtype()).reshape(x.shape())};
}

Terms onnx_rotary(Decomposition& terms) {
  const Term positions = terms.input(3);
  terms.check_rank(1, {positions.given() ? 2 : 3});
  check_shape(terms.request, 2, terms.input(1).shape());
  if (positions.given()) terms.check_rank(3, {2});
  const auto rows = [&](Term table) { return positions.given() ? table.gather(0, positions) : table; };
  return rotate_heads(terms, rows(terms.float_input(1)), rows(terms.float_input(2)), 0);
}

Terms microsoft_rotary(Decomposition& terms) {
  if (terms.flag("is_packed_batching")) fail<Unsupported>("is_packed_batching is 1, which is not read");
  terms.check_rank(0, {3, 4});
  terms.check_rank(1, {0, 1, 2});
  terms.check_rank(2, {2});
  check_shape(terms.request, 3, terms.input(2).shape());
  Term positions = terms.input(1);
  if (positions.rank() < 2) {
    if (positions.elements() != 1) check_shape(terms.request, 1, {1});
    const std::int64_t tokens = terms.input(0).extent(-2);
    positions = positions + terms.iota(tokens).to(positions.dtype()).reshape({1, tokens});
  }
  const Term cosines = terms.float_input(2);
  return rotate_heads(terms, cosines.gather(0, positions), terms.float_input(3).gather(0, positions),
                      std::max<std::int64_t>(2 * cosines.extent(1), 1));
}

}  // namespace

Term rotate(Term x, Term cosines, Term sines, bool interleaved) {
  const std::int64_t pairs = cosines.extent(-1);
  const std::int64_t partner = interleaved ? -1 : -2;
  const auto paired = [&](Term term, std::int64_t count) {
    return term.split(-1, interleaved ? Shape{pairs, count} : Shape{count, pairs});
  };
  const Term turning = x.slice(-1, 0, 2 * pairs);
  const Term members = paired(turning, 2);
  const Term signs = (x.owner->iota(2) * 2 - 1).floats().along(partner, 2);
  const Term turned = members * paired(cosines, 1) + members.reversed(partner) * (paired(sines, 1) * signs);
  if (2 * pairs == x.extent(-1)) return turned.reshape(x.shape());
  return concat({turned.reshape(turning.shape()), x.slice(-1, 2 * pairs, x.extent(-1) - 2 * pairs)}, -1);
}

Operators rotary_operators() {
  const std::string_view input = "(batch, heads, tokens, size), or (batch, tokens, heads * size)";
  const std::vector<AttributeInfo> attributes{
      {"interleaved", "1 pairs neighbours, and 0 (default) the two halves"},
      {"num_heads", "integer, for an input with three axes"},
      {"rotary_embedding_dim", "how many of a head's first elements turn (default: all)"}};
  std::vector<AttributeInfo> more = attributes;
  more.insert(more.end(), {{"is_packed_batching", "only 0"}, {"scale", "ignored, as in ONNX Runtime"}});
  return {{.id = "ai.onnx.RotaryEmbedding",
           .summary = "Turns pairs of each head's elements by the angles of the token's position.",
           .dtypes = kFloatDTypes,
           .inputs = {{"X", "x", input},
                      {"cos_cache", "", "(positions, pairs), or without position_ids (batch, tokens, pairs)"},
                      {"sin_cache", "", "likewise"},
                      optional_operand("position_ids", "(batch, tokens)")},
           .outputs = {{"Y", "y", "the shape of X"}},
           .attributes = attributes,
           .decompose = onnx_rotary,
           .has_kernel = true},
          {.id = "com.microsoft.RotaryEmbedding",
           .summary = "As RotaryEmbedding, with ONNX Runtime's operands.",
           .dtypes = kFloatDTypes,
           .inputs = {{"input", "", input},
                      {"position_ids", "", "(batch, tokens), or one number: the first token's"},
                      {"cos_cache", "", "(positions, pairs)"},
                      {"sin_cache", "", "likewise"}},
           .outputs = {{"output", "", "the shape of input"}},
           .attributes = more,
           .decompose = microsoft_rotary,
           .has_kernel = true}};
}

}  // namespace wgops::ops
