{# An integer to a power that is not whole. Dropping the fraction turns the least error into a whole 1, as for the
   root of 169, so this works in fixed point, about as accurately as float64. #}
fn wide_product(a: u32, b: u32) -> vec2u { return vec2u(a * b, high_product(a, b)); }

fn high_product64(a: vec2u, b: vec2u) -> vec2u {
  let first = plus64(wide_product(a.x, b.y), small64(high_product(a.x, b.x)));
  let second = plus64(wide_product(a.y, b.x), small64(first.x));
  return plus64(plus64(wide_product(a.y, b.y), small64(first.y)), small64(second.y));
}

// For a divisor under 2^16.
fn short_quotient64(a: vec2u, divisor: u32) -> vec2u {
  let middle = ((a.y % divisor) << 16u) | (a.x >> 16u);
  let low = ((middle % divisor) << 16u) | (a.x & 0xffffu);
  return vec2u(((middle / divisor) << 16u) | (low / divisor), a.y / divisor);
}

// With 58 places, of a number that is not zero. Each squaring of the mantissa gives one.
fn fixed_log2(a: vec2u) -> vec2u {
  var mantissa = shifted64(a, leading_zeros64(a));
  var result = small64(63u - leading_zeros64(a));
  for (var place = 0u; place < 58u; place++) {
    let square = high_product64(mantissa, mantissa);
    let digit = square.y >> 31u;
    mantissa = shifted64(square, 1u - digit);
    result = shifted64(result, 1u) | small64(digit);
  }
  return result;
}

// 2^fraction - 1 by its series, both with 64 places.
fn fixed_exp2(fraction: vec2u) -> vec2u {
  let natural = high_product64(fraction, vec2u(0xd1cf79abu, 0xb17217f7u));
  var sum = vec2u();
  for (var term = 19u; term > 0u; term--) {
    sum = short_quotient64(plus64(natural, high_product64(natural, sum)), term);
  }
  return sum;
}

// It saturates, and NaN is zero. A whole exponent is for pow_u64, and gives zero here at once.
fn fractional_pow_u64(base: vec2u, y: f32) -> vec2u {
  if equal_u64(base, small64(1u)) { return base; }
  if is_nan_f32(y) || floor(y) == y { return vec2u(); }
  if !nonzero_u64(base) || sign_bit(y) != 0u { return select(vec2u(), ~vec2u(), !nonzero_u64(base) && sign_bit(y) != 0u); }
  if y > 64.0 { return ~vec2u(); }

  // y is a fraction with 64 places, times 2^scale. Every step rounds down, so a whole result needs a nudge.
  let scale = max(exponent_of(y), 126u) - 126u;
  let fraction = uint64_of_f32(bitcast<f32>(bitcast<u32>(y) + ((64u - scale) << 23u)));
  let share = plus64(high_product64(fixed_log2(base), fraction), small64(4u));
  if leading_zeros64(share) < scale { return ~vec2u(); }
  let power = shifted64(share, scale);
  let unit = shifted64(small64(1u), power.y >> 26u);
  return plus64(unit, high_product64(unit, fixed_exp2(shifted64(power, 6u))));
}

fn fractional_pow_i64(base: vec2u, y: f32) -> vec2u {
  return select(min_u64(fractional_pow_u64(base, y), vec2u(0xffffffffu, 0x7fffffffu)), vec2u(), negative64(base));
}
