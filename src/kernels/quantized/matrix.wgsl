{# Reads a quantized matrix a piece at a time: a few words of one column, within one block. #}
const BITS = {{ bits }}u;
const PIECE = {{ quotient(32 * piece_words, bits) }}u;

// As it is loaded, so that nothing waits for it until it is used.
struct Piece {
  words: {{ vector(piece_words) }},
  scale: scales_Held,
{% if zero_points == "floats" %}
  zero: zeros_Held,
{% else if zero_points == "packed" %}
  zero: vec2u,
{% endif %}
}

fn load_piece(column: u32, number: u32) -> Piece {
  let block = number * PIECE / {{ block }}u;
  var piece: Piece;
  piece.words = levels[p_levels().x + column * p_levels().y + number];
  piece.scale = scales_hold(p_scales().x + column * p_scales().y + block * {{ scale_size }}u);
{% if zero_points == "floats" %}
  piece.zero = zeros_hold(p_zeros().x + column * p_zeros().y + block * {{ scale_size }}u);
{% else if zero_points == "packed" %}
  let address = p_zeros().x + column * p_zeros().y + block * BITS / 8u;
  piece.zero = vec2u(zeros[address / 4u], address % 4u * 8u + block * BITS % 8u);
{% endif %}
  return piece;
}

const MASK = (1u << BITS) - 1u;
{% if zero_points != "floats" %}

fn zero_level(piece: Piece) -> u32 {
  return {% if zero_points == "packed" %}(piece.zero.x >> piece.zero.y) & MASK{% else %}(MASK + 1u) / 2u{% endif %};
}
{% endif %}

// Element k of a word, less the piece's zero point. It is masked into the mantissa of a float whose last place
// there is 1, which is quicker than a conversion.
fn centered(piece: Piece, word: u32, k: u32) -> f32 {
  let at = k * BITS % 16u;
  let exponent = (150u - at) << 23u;
  let raised = bitcast<f32>(((word >> (k * BITS - at)) & (MASK << at)) | (exponent + opaque_zero()));
{% if zero_points == "floats" %}
  return opaque(raised - bitcast<f32>(exponent)) - zeros_value(piece.zero);
{% else %}
  return raised - bitcast<f32>((zero_level(piece) << at) | (exponent + opaque_zero()));
{% endif %}
}
