{# For each format: lane_FORMAT(word, k) reads element k of a word, and pack_FORMAT(...) makes a word of
   elements. Numbers are f32 in between. The formats bits8 to bits64 leave elements as they are. #}
{% if "bits8" in formats %}
fn lane_bits8(word: u32, k: u32) -> u32 { return (word >> (8u * k)) & 0xffu; }
fn pack_bits8(a: u32, b: u32, c: u32, d: u32) -> u32 { return a + b * 0x100u + c * 0x10000u + d * 0x1000000u; }
{% endif %}
{% if "bits16" in formats %}
fn lane_bits16(word: u32, k: u32) -> u32 { return (word >> (16u * k)) & 0xffffu; }
fn pack_bits16(a: u32, b: u32) -> u32 { return a + b * 0x10000u; }
{% endif %}
{% if "bits32" in formats %}
fn lane_bits32(word: u32, k: u32) -> u32 { return word; }
fn pack_bits32(a: u32) -> u32 { return a; }
{% endif %}
{% if "bits64" in formats %}
fn lane_bits64(words: vec2u, k: u32) -> vec2u { return words; }
{% endif %}
{% if "float32" in formats %}
fn lane_float32(word: u32, k: u32) -> f32 { return bitcast<f32>(word); }
fn pack_float32(a: f32) -> u32 { return bitcast<u32>(a); }
{% endif %}
{% if "bfloat16" in formats %}
fn lane_bfloat16(word: u32, k: u32) -> f32 { return bitcast<f32>(select(word & 0xffff0000u, word << 16u, k == 0u)); }

fn pack_bfloat16(a: f32, b: f32) -> u32 {
  let bits = bitcast<vec2u>(vec2f(a, b));
  let nearest = bits + 0x7fffu + ((bits >> vec2u(16u)) & vec2u(1u));
  let rounded = select(nearest, vec2u(0x7fc00000u), (bits & vec2u(0x7fffffffu)) > vec2u(0x7f800000u));
  return (rounded.x >> 16u) | (rounded.y & 0xffff0000u);
}
{% endif %}
{% if "float16" in formats %}
fn lane_float16(word: u32, k: u32) -> f32 {
  let pair = unpack2x16float(word);
  return select(pair.y, pair.x, k == 0u);
}

fn nearest_float16(value: f32) -> u32 {
  let bits = bitcast<u32>(value);
  let magnitude = bits & 0x7fffffffu;
  let normal = magnitude >= 0x38800000u;
  let wide = select((magnitude & 0x7fffffu) | 0x800000u, magnitude - 0x38000000u, normal);
  let shift = select(min(126u - (magnitude >> 23u), 31u), 13u, normal);
  let nearest = (wide + (1u << (shift - 1u)) - 1u + ((wide >> shift) & 1u)) >> shift;
  return select(min(nearest, 0x7c00u), 0x7e00u, magnitude > 0x7f800000u) | ((bits >> 16u) & 0x8000u);
}

  {% if native_half and not packs_to_nearest %}
// WGSL leaves the rounding of pack2x16float open, so try it on two ties, a subnormal, an overflow and the
// infinities, which SwiftShader makes NaN. The opaque zero makes the GPU answer, not the compiler.
fn packs_to_nearest() -> bool {
  let probes = bitcast<vec4f>(vec4u(0x3f801000u, 0x3f803000u, 0x33c00000u, 0x477ff000u) + opaque_zero());
  let infinities = bitcast<vec2f>(vec2u(0x7f800000u, 0xff800000u) + opaque_zero());
  return ((pack2x16float(probes.xy) ^ 0x3c023c00u) | (pack2x16float(probes.zw) ^ 0x7c000002u) |
      (pack2x16float(infinities) ^ 0xfc007c00u)) == 0u;
}

  {% endif %}
fn pack_float16(a: f32, b: f32) -> u32 {
  {% if native_half and packs_to_nearest %}
  return pack2x16float(vec2f(a, b));
  {% else %}
    {% if native_half %}
  if packs_to_nearest() { return pack2x16float(vec2f(a, b)); }
    {% endif %}
  return nearest_float16(a) | (nearest_float16(b) << 16u);
  {% endif %}
}
{% endif %}
{% if "uint8" in formats or "int8" in formats or "uint16" in formats or "int16" in formats or "bool" in formats %}
// Integers pass through the mantissa of a large float: many GPUs add four times as fast as they convert. The
// opaque zero puts the exponent in a register, so that masking and merging are one instruction. These two end in
// a subtraction, which a compiler may merge with a sum that follows, and so round that sum to whole numbers.
fn byte_value(word: u32, k: u32, zero: f32) -> f32 {
  let pair = word >> (8u * (k & 2u));
  if (k & 1u) == 0u { return bitcast<f32>((pair & 0xffu) | (0x4b000000u + opaque_zero())) - (8388608.0 + zero); }
  return bitcast<f32>((pair & 0xff00u) | (0x47000000u + opaque_zero())) - (32768.0 + zero);
}

fn short_value(word: u32, k: u32, zero: f32) -> f32 {
  return bitcast<f32>(((word >> (16u * k)) & 0xffffu) | (0x4b000000u + opaque_zero())) - (8388608.0 + zero);
}

// Adding a large float rounds. The opaque factor keeps it from being added to the first of a sum's terms
// instead, and costs nothing, for the two are one instruction.
fn in_mantissa(value: f32, lowest: f32) -> u32 {
  return bitcast<u32>(fma(value, opaque(1.0), 12582912.0 - lowest));
}

// 0x4b400000 plus the saturated whole number's distance from `lowest`. Ties go to even.
fn level(value: f32, lowest: f32, highest: f32) -> u32 {
  {% if truncate %}
  // A value that only rounding errors keep under a whole number is that number.
  let whole = sign(value) * floor(abs(value) + max(0.001, abs(value) * 0x1p-20f));
  return in_mantissa(clamp(whole, lowest, highest), lowest);
  {% else if saturate %}
  return in_mantissa(clamp(value, lowest, highest), lowest);
  {% else %}
  return in_mantissa(value, lowest);
  {% endif %}
}

// The constant is what the four 0x4b400000 come to.
fn pack_bytes(v: vec4f, lowest: f32) -> u32 {
  let highest = lowest + 255.0;
  return level(v.x, lowest, highest) - 0x8b400000u + level(v.y, lowest, highest) * 0x100u +
      level(v.z, lowest, highest) * 0x10000u + level(v.w, lowest, highest) * 0x1000000u;
}

fn pack_shorts(v: vec2f, lowest: f32) -> u32 {
  let highest = lowest + 65535.0;
  return level(v.x, lowest, highest) - 0x4b400000u + level(v.y, lowest, highest) * 0x10000u;
}

// factor_FORMAT is an instruction shorter than lane_FORMAT, and only for an element that is next multiplied by a
// number from memory.
fn factor_bool(word: u32, k: u32) -> f32 { return byte_value(word, k, 0.0); }
fn factor_uint8(word: u32, k: u32) -> f32 { return byte_value(word, k, 0.0); }
fn factor_int8(word: u32, k: u32) -> f32 { return byte_value(word ^ 0x80808080u, k, 128.0); }
fn factor_uint16(word: u32, k: u32) -> f32 { return short_value(word, k, 0.0); }
fn factor_int16(word: u32, k: u32) -> f32 { return short_value(word ^ 0x80008000u, k, 32768.0); }
  {% for format in ["bool", "uint8", "int8", "uint16", "int16"] %}
fn lane_{{ format }}(word: u32, k: u32) -> f32 { return opaque(factor_{{ format }}(word, k)); }
  {% endfor %}
fn pack_uint8(a: f32, b: f32, c: f32, d: f32) -> u32 { return pack_bytes(vec4f(a, b, c, d), 0.0); }
fn pack_int8(a: f32, b: f32, c: f32, d: f32) -> u32 { return pack_bytes(vec4f(a, b, c, d), -128.0) ^ 0x80808080u; }
fn pack_uint16(a: f32, b: f32) -> u32 { return pack_shorts(vec2f(a, b), 0.0); }
fn pack_int16(a: f32, b: f32) -> u32 { return pack_shorts(vec2f(a, b), -32768.0) ^ 0x80008000u; }
{% endif %}
