{# Arithmetic on floats. WGSL need not carry NaN or infinity, and its transcendental functions are loose near
   their zeros, so special values are decided on bits and those functions are our own. #}
const LOG2_E = 1.442695041;
const LN_2 = 0.6931471806;

fn magnitude_bits(x: f32) -> u32 { return bitcast<u32>(x) & 0x7fffffffu; }
fn sign_bit(x: f32) -> u32 { return bitcast<u32>(x) & 0x80000000u; }
fn with_sign(magnitude: f32, sign_of: u32) -> f32 { return bitcast<f32>(bitcast<u32>(magnitude) | sign_of); }
fn not_a_number() -> f32 { return bitcast<f32>(0x7fc00000u + opaque_zero()); }
fn infinity() -> f32 { return bitcast<f32>(0x7f800000u + opaque_zero()); }
fn is_finite(x: f32) -> bool { return magnitude_bits(x) < 0x7f800000u; }
fn is_nan_f32(x: f32) -> bool { return magnitude_bits(x) > 0x7f800000u; }
fn is_positive_inf_f32(x: f32) -> bool { return bitcast<u32>(x) == 0x7f800000u; }
fn is_negative_inf_f32(x: f32) -> bool { return bitcast<u32>(x) == 0xff800000u; }
fn unless_nan(x: f32, result: f32) -> f32 { return select(result, x, is_nan_f32(x)); }
fn ordered(a: f32, b: f32) -> bool { return max(magnitude_bits(a), magnitude_bits(b)) <= 0x7f800000u; }

fn equal_f32(a: f32, b: f32) -> bool { return (a == b) & ordered(a, b); }
fn less_f32(a: f32, b: f32) -> bool { return (a < b) & ordered(a, b); }
fn less_equal_f32(a: f32, b: f32) -> bool { return (a <= b) & ordered(a, b); }
fn greater_f32(a: f32, b: f32) -> bool { return less_f32(b, a); }
fn greater_equal_f32(a: f32, b: f32) -> bool { return less_equal_f32(b, a); }

fn add_f32(a: f32, b: f32) -> f32 { return a + b; }
fn sub_f32(a: f32, b: f32) -> f32 { return a - b; }
fn mul_f32(a: f32, b: f32) -> f32 { return a * b; }
fn min_f32(a: f32, b: f32) -> f32 { return select(not_a_number(), min(a, b), ordered(a, b)); }
fn max_f32(a: f32, b: f32) -> f32 { return select(not_a_number(), max(a, b), ordered(a, b)); }
fn neg_f32(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ 0x80000000u); }
fn abs_f32(x: f32) -> f32 { return bitcast<f32>(magnitude_bits(x)); }
fn sign_f32(x: f32) -> f32 { return unless_nan(x, select(with_sign(1.0, sign_bit(x)), 0.0, magnitude_bits(x) == 0u)); }
fn floor_f32(x: f32) -> f32 { return floor(x); }
fn ceil_f32(x: f32) -> f32 { return ceil(x); }
fn round_f32(x: f32) -> f32 { return round(x); }
fn sqrt_f32(x: f32) -> f32 { return select(sqrt(x), not_a_number(), bitcast<u32>(x) > 0x80000000u); }
fn reciprocal_f32(x: f32) -> f32 { return div_f32(1.0, x); }

// GPUs multiply by a rough reciprocal, which can leave 6 / 3 under 2. One correction makes whole quotients exact.
fn div_f32(a: f32, b: f32) -> f32 {
  let rough = opaque(a / b);
  let better = rough + fma(-rough, b, a) / b;
  return select(rough, better, magnitude_bits(better) - 1u < 0x7f7fffffu);
}

// A float's magnitude is its mantissa, a whole number of 24 bits, times 2^(its exponent - 150).
fn exponent_of(x: f32) -> u32 { return max(magnitude_bits(x) >> 23u, 1u); }
fn mantissa_of(x: f32) -> u32 { return magnitude_bits(x) - ((exponent_of(x) - 1u) << 23u); }

// Exact, by long division of the mantissas.
fn fmod_f32(a: f32, b: f32) -> f32 {
  if !is_finite(a) || is_nan_f32(b) || magnitude_bits(b) == 0u { return not_a_number(); }
  if magnitude_bits(a) < magnitude_bits(b) { return a; }
  var rest = mantissa_of(a) % mantissa_of(b);
  for (var left = exponent_of(a) - exponent_of(b); left > 0u; left -= min(left, 8u)) {
    rest = (rest << min(left, 8u)) % mantissa_of(b);
  }
  return with_sign(opaque(f32(rest) * 0x1p-23f) * bitcast<f32>(exponent_of(b) << 23u), sign_bit(a));
}

// With the sign of the divisor.
fn mod_f32(a: f32, b: f32) -> f32 {
  let rest = opaque(fmod_f32(a, b));
  let crosses = magnitude_bits(rest) != 0u && sign_bit(rest) != sign_bit(b);
  return unless_nan(rest, with_sign(abs_f32(select(rest, rest + b, crosses)), sign_bit(b)));
}

// Halved above 1 and doubled after, so that overflow starts where it should.
fn exp_f32(x: f32) -> f32 {
  let power = clamp(x * LOG2_E, -150.0, 128.5);
  return unless_nan(x, exp2(power - select(0.0, 1.0, power > 1.0)) * select(1.0, 2.0, power > 1.0));
}

// exp(-x), for an x that is not negative.
fn decay(x: f32) -> f32 { return exp2(max(-x * LOG2_E, -150.0)); }

// log((1 + s) / (1 - s)), for |s| up to 1/3.
fn log_ratio(s: f32) -> f32 {
  let q = s * s;
  return 2.0 * s * (1.0 + q * (1.0 / 3.0 + q * (0.2 + q * (1.0 / 7.0 + q * (1.0 / 9.0 + q * (1.0 / 11.0 + q / 13.0))))));
}

fn log_f32(x: f32) -> f32 {
  // x is m * 2^e, with m within a factor of the root of 2 from 1.
  let e = (bitcast<i32>(x) - 0x3f3504f3) >> 23u;
  let m = bitcast<f32>(bitcast<i32>(x) - (e << 23u));
  let usual = select(x, f32(e) * LN_2 + log_ratio((m - 1.0) / (m + 1.0)), is_finite(x));
  return select(select(usual, not_a_number(), sign_bit(x) != 0u), neg_f32(infinity()), magnitude_bits(x) < 0x800000u);
}

fn pow_f32(x: f32, y: f32) -> f32 {
  let whole = floor(y) == y && !is_nan_f32(y);
  // By multiplying, which keeps small whole powers exact.
  if whole && abs(y) <= 32.0 {
    var result = 1.0;
    var square = select(x, div_f32(1.0, x), y < 0.0);
    let bits = u32(abs(y));
{% for bit in [1, 2, 4, 8, 16, 32] %}
    result = select(result, result * square, (bits & {{ bit }}u) != 0u);
  {% if not loop.is_last %}
    square *= square;
  {% endif %}
{% endfor %}
    return result;
  }
  if bitcast<u32>(x) == 0x3f800000u { return 1.0; }
  if !ordered(x, y) || (x < 0.0 && is_finite(x) && !whole) { return not_a_number(); }
  let odd = whole && abs(y) < 0x1p24f && (u32(abs(y)) & 1u) == 1u;
  let magnitude = select(exp_f32(y * log_f32(abs_f32(x))), 1.0, abs(x) == 1.0);
  return with_sign(magnitude, select(0u, sign_bit(x), odd));
}

// For an integer exponent, of which `y` may have lost the last bit, and `low_word` has not.
fn whole_pow_f32(x: f32, y: f32, low_word: u32) -> f32 {
  return with_sign(pow_f32(abs_f32(x), y), sign_bit(x) & (low_word << 31u));
}

// Three words of 1 / (2 pi), which has a word of zeros before its point.
fn turn_digits(word: u32) -> vec3u {
  switch word {
    case 0u: { return vec3u(0u, 0x28be60dbu, 0x9391054au); }
    case 1u: { return vec3u(0x28be60dbu, 0x9391054au, 0x7f09d5f4u); }
    case 2u: { return vec3u(0x9391054au, 0x7f09d5f4u, 0x7d4d3770u); }
    case 3u: { return vec3u(0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u); }
    default: { return vec3u(0x7d4d3770u, 0x36d8a566u, 0x4f10e410u); }
  }
}

// The sine of x, a magnitude, plus so many quarter turns. Integers reduce it, so any size keeps its accuracy.
fn turned_sine(x: f32, quarters: u32) -> f32 {
  let skipped = max(exponent_of(x), 126u) - 118u;
  let words = turn_digits(skipped >> 5u);
  let digits = (words.xy << vec2u(skipped & 31u)) | ((words.yz >> vec2u(1u)) >> vec2u(31u - (skipped & 31u)));
  let turns = mantissa_of(x) * digits.x + high_product(mantissa_of(x), digits.y);
  let small = x < 0.75;
  let quarter = select((turns + 0x20000000u) >> 30u, 0u, small);
  let r = select(f32(bitcast<i32>(turns - (quarter << 30u))) * 1.462918079e-9, x, small);
  let q = r * r;
  let sine = r + r * q * (-1.0 / 6.0 + q * (1.0 / 120.0 + q * (-1.0 / 5040.0 + q * (1.0 / 362880.0))));
  let cosine = 1.0 + q * (-0.5 + q * (1.0 / 24.0 + q * (-1.0 / 720.0 + q * (1.0 / 40320.0))));
  let value = select(sine, cosine, ((quarter + quarters) & 1u) == 1u);
  return select(not_a_number(), select(value, -value, ((quarter + quarters) & 2u) == 2u), is_finite(x));
}

fn sin_f32(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(turned_sine(abs_f32(x), 0u)) ^ sign_bit(x)); }
fn cos_f32(x: f32) -> f32 { return turned_sine(abs_f32(x), 1u); }

// 1 - erf(t) for a t that is not negative: 2 to a polynomial, fitted up to where float32 sees no more than zero.
fn erf_tail(t: f32) -> f32 {
  let high = -0.00161518285 + t * (-0.000948132714 + t * (0.000271869794 - t * 2.36136239e-05));
  let power = t * (-1.62791181 + t * (-0.918362558 + t * (-0.148768097 + t * (0.0289406832 + t * high))));
  return select(0.0, exp2(power), t < 4.2);
}

fn erf_f32(x: f32) -> f32 {
  let q = x * x;
  let series = 1.128379167 * x * (1.0 + q * (-1.0 / 3.0 + q * (0.1 + q * (-1.0 / 42.0 + q * (1.0 / 216.0)))));
  return unless_nan(x, select(with_sign(1.0 - erf_tail(abs(x)), sign_bit(x)), series, abs(x) < 0.35));
}

fn tanh_f32(x: f32) -> f32 {
  let q = x * x;
  let series = x + x * q * (-1.0 / 3.0 + q * (2.0 / 15.0 + q * (-17.0 / 315.0 + q * (62.0 / 2835.0))));
  let e = decay(2.0 * abs(x));
  return unless_nan(x, select(with_sign((1.0 - e) / (1.0 + e), sign_bit(x)), series, abs(x) < 0.3));
}

fn sigmoid_f32(x: f32) -> f32 {
  let e = decay(abs(x));
  return unless_nan(x, select(1.0, e, x < 0.0) / (1.0 + e));
}

fn softplus_f32(x: f32) -> f32 {
  let e = decay(abs(x));
  return unless_nan(x, max(x, 0.0) + log_ratio(e / (2.0 + e)));
}

// x times a share from 0 to 1, where the share of minus infinity is nothing.
fn gated(x: f32, share: f32) -> f32 { return unless_nan(x, max(x, -1e30) * share); }

fn gelu_f32(x: f32) -> f32 {
  let tail = 0.5 * erf_tail(0.7071067812 * abs(x));
  return gated(x, select(1.0 - tail, tail, x < 0.0));
}

fn gelu_tanh_f32(x: f32) -> f32 {
  let inner = x * (1.595769122 + 0.07135481627 * x * x);
  let e = select(0.0, decay(abs(inner)), abs(x) < 10.0);
  return gated(x, select(1.0, e, x < 0.0) / (1.0 + e));
}

fn relu_f32(x: f32) -> f32 { return unless_nan(x, max(x, 0.0)); }
fn leaky_relu_f32(x: f32, slope: f32) -> f32 { return select(x, slope * x, bitcast<u32>(x) > 0x80000000u); }
fn hard_sigmoid_f32(x: f32, alpha: f32, beta: f32) -> f32 { return unless_nan(x, saturate(alpha * x + beta)); }
fn hard_swish_f32(x: f32) -> f32 { return gated(x, saturate(x * (1.0 / 6.0) + 0.5)); }

