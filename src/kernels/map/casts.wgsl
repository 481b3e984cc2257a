{# Conversions between the forms of map/floats.wgsl and map/integers.wgsl. A float64 is its bits, as a vec2u. #}
fn nonzero_bool(a: bool) -> bool { return a; }
fn nonzero_u32(a: u32) -> bool { return a != 0u; }
fn nonzero_i32(a: u32) -> bool { return a != 0u; }
fn nonzero_u64(a: vec2u) -> bool { return (a.x | a.y) != 0u; }
fn nonzero_i64(a: vec2u) -> bool { return (a.x | a.y) != 0u; }
fn nonzero_f32(a: f32) -> bool { return magnitude_bits(a) != 0u; }
fn nonzero_f64(a: vec2u) -> bool { return (a.x | (a.y << 1u)) != 0u; }
fn u32_of_bool(a: bool) -> u32 { return u32(a); }
fn low_word(a: vec2u) -> u32 { return a.x; }

fn wrap_uint8(a: u32) -> u32 { return exact_uint8(a, 0u); }
fn wrap_uint16(a: u32) -> u32 { return exact_uint16(a, 0u); }
fn wrap_int8(a: u32) -> u32 { return exact_int8(a, 0u); }
fn wrap_int16(a: u32) -> u32 { return exact_int16(a, 0u); }

fn bits_of_bool(a: bool) -> u32 { return u32(a); }
fn bits_of_uint8(a: u32) -> u32 { return a; }
fn bits_of_uint16(a: u32) -> u32 { return a; }
fn bits_of_uint32(a: u32) -> u32 { return a; }
fn bits_of_uint64(a: vec2u) -> vec2u { return a; }
fn bits_of_int8(a: u32) -> u32 { return a & 0xffu; }
fn bits_of_int16(a: u32) -> u32 { return a & 0xffffu; }
fn bits_of_int32(a: u32) -> u32 { return a; }
fn bits_of_int64(a: vec2u) -> vec2u { return a; }
fn bits_of_float32(a: f32) -> u32 { return bitcast<u32>(a); }
fn bits_of_float64(a: vec2u) -> vec2u { return a; }
{% for format in ["float16", "bfloat16"] %}
  {% if format in formats %}
fn bits_of_{{ format }}(a: f32) -> u32 { return pack_{{ format }}(a, 0.0); }
// The opaque zero keeps a compiler from dropping the round trip.
fn round_to_{{ format }}(a: f32) -> f32 { return lane_{{ format }}(bits_of_{{ format }}(a) + opaque_zero(), 0u); }
  {% endif %}
{% endfor %}

// A float becomes an integer by dropping its fraction. It saturates, and NaN is zero.
fn held_between(a: f32, lowest: f32, highest: f32) -> u32 { return select(u32(i32(clamp(a, lowest, highest))), 0u, is_nan_f32(a)); }
fn uint8_of_f32(a: f32) -> u32 { return held_between(a, 0.0, 255.0); }
fn uint16_of_f32(a: f32) -> u32 { return held_between(a, 0.0, 65535.0); }
fn int8_of_f32(a: f32) -> u32 { return held_between(a, -128.0, 127.0); }
fn int16_of_f32(a: f32) -> u32 { return held_between(a, -32768.0, 32767.0); }
fn int32_of_f32(a: f32) -> u32 { return select(held_between(a, -0x1p31f, 2147483520.0), 0x7fffffffu, less_equal_f32(0x1p31f, a)); }

fn uint32_of_f32(a: f32) -> u32 {
  return select(select(u32(clamp(a, 0.0, 4294967040.0)), 0xffffffffu, a >= 0x1p32f), 0u, is_nan_f32(a));
}

fn uint64_of_f32(a: f32) -> vec2u {
  if is_nan_f32(a) || a < 0x1p32f { return vec2u(uint32_of_f32(a), 0u); }
  return select(shifted64(vec2u(mantissa_of(a), 0u), exponent_of(a) - 150u), ~vec2u(), a >= 0x1p64f);
}

fn int64_of_f32(a: f32) -> vec2u {
  let negative = sign_bit(a) != 0u;
  let magnitude = min_u64(uint64_of_f32(abs_f32(a)), select(vec2u(0xffffffffu, 0x7fffffffu), vec2u(0u, 0x80000000u), negative));
  return select(magnitude, neg_u64(magnitude), negative);
}

// The float32 bits of a magnitude whose leading one is bit 63 and has this biased exponent. It is rounded to
// nearest even, or to odd.
fn assembled(digits: vec2u, exponent: i32, odd: bool) -> u32 {
  let dropped = u32(clamp(9 - exponent, 8, 34));
  let kept = select(digits.y >> dropped, 0u, dropped >= 32u);
  let rest = select(select(digits.y << (32u - dropped), digits.y, dropped == 32u), 1u, dropped > 32u) | u32(digits.x != 0u);
  let last = select(u32(rest > 0x80000000u - (kept & 1u)), u32(rest != 0u) & ~kept, odd);
  return min((u32(clamp(exponent, 1, 255) - 1) << 23u) + kept + last, 0x7f800000u);
}

fn float_of_magnitude(a: vec2u, odd: bool) -> f32 {
  let zeros = leading_zeros64(a);
  return bitcast<f32>(select(assembled(shifted64(a, zeros & 63u), 190 - i32(zeros), odd), 0u, zeros == 64u));
}

fn narrowed(a: vec2u, odd: bool) -> f32 {
  let exponent = i32((a.y >> 20u) & 0x7ffu);
  let fraction = shifted64(a, 11u) & vec2u(0xffffffffu, 0x7fffffffu);
  var bits = select(assembled(fraction | vec2u(0u, 0x80000000u), exponent - 896, odd), 0u, exponent == 0);
  if exponent == 0x7ff && nonzero_u64(fraction) { bits = 0x7fc00000u; }
  return bitcast<f32>(bits | (a.y & 0x80000000u));
}

fn f32_of_u32(a: u32) -> f32 { return f32(a); }
fn f32_of_i32(a: u32) -> f32 { return f32(i32(a)); }
fn f32_of_u64(a: vec2u) -> f32 { return float_of_magnitude(a, false); }
fn f32_of_i64(a: vec2u) -> f32 { return with_sign(f32_of_u64(abs_i64(a)), a.y & 0x80000000u); }
fn f32_of_f64(a: vec2u) -> f32 { return narrowed(a, false); }
fn odd_f32_of_u64(a: vec2u) -> f32 { return float_of_magnitude(a, true); }
fn odd_f32_of_i64(a: vec2u) -> f32 { return with_sign(odd_f32_of_u64(abs_i64(a)), a.y & 0x80000000u); }
fn odd_f32_of_f64(a: vec2u) -> f32 { return narrowed(a, true); }

fn f64_of_f32(a: f32) -> vec2u {
  let zeros = countLeadingZeros(mantissa_of(a));
  let fraction = (mantissa_of(a) << (zeros & 31u)) << 1u;
  let exponent = select(select(0x7ffu, exponent_of(a) + 904u - zeros, is_finite(a)), 0u, zeros == 32u);
  return vec2u(fraction << 20u, sign_bit(a) | (exponent << 20u) | (fraction >> 12u));
}

