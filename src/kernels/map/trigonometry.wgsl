{# The rarer functions of floats, which most shaders need not parse. #}
const HALF_PI = 1.570796327;

fn tan_f32(x: f32) -> f32 { return div_f32(sin_f32(x), cos_f32(x)); }

// The angle of a point with no negative coordinate. Two reflections bring it under a sixteenth of a turn.
fn angle_of(y: f32, x: f32) -> f32 {
  let low = min(x, y);
  let high = max(x, y);
  let upper = low > 0.4142135624 * high;
  let t = select(low / high, opaque(low - high) / (low + high), upper);
  let q = t * t;
  let tail = 1.0 / 9.0 + q * (-1.0 / 11.0 + q * (1.0 / 13.0 + q * (-1.0 / 15.0 + q / 17.0)));
  let angle = opaque(t + t * q * (-1.0 / 3.0 + q * (0.2 + q * (-1.0 / 7.0 + q * tail)))) + select(0.0, 0.5 * HALF_PI, upper);
  return select(angle, HALF_PI - angle, y > x);
}

fn atan_f32(x: f32) -> f32 { return unless_nan(x, with_sign(angle_of(min(abs(x), 1e30), 1.0), sign_bit(x))); }

fn within_one(x: f32, result: f32) -> f32 { return select(not_a_number(), result, magnitude_bits(x) <= 0x3f800000u); }
fn other_leg(x: f32) -> f32 { return sqrt(opaque(1.0 - x) * opaque(1.0 + x)); }
fn asin_f32(x: f32) -> f32 { return within_one(x, with_sign(angle_of(abs(x), other_leg(x)), sign_bit(x))); }

fn acos_f32(x: f32) -> f32 {
  let angle = angle_of(other_leg(x), abs(x));
  return within_one(x, select(angle, 2.0 * HALF_PI - angle, x < 0.0));
}

// exp(|x|) / 2, which overflows later than exp does.
fn half_exp(x: f32) -> f32 { return exp_f32(abs_f32(x) - LN_2); }
fn cosh_f32(x: f32) -> f32 { return unless_nan(x, half_exp(x) + 0.5 * decay(abs(x))); }

fn sinh_f32(x: f32) -> f32 {
  let q = x * x;
  let series = x + x * q * (1.0 / 6.0 + q * (1.0 / 120.0 + q * (1.0 / 5040.0 + q / 362880.0)));
  return unless_nan(x, select(with_sign(half_exp(x) - 0.5 * decay(abs(x)), sign_bit(x)), series, abs(x) < 0.8));
}

// log(1 + x), for an x that is not negative.
fn log_of_more(x: f32) -> f32 { return select(log_f32(1.0 + x), log_ratio(x / (2.0 + x)), magnitude_bits(x) < 0x3f800000u); }

fn asinh_f32(x: f32) -> f32 {
  let a = abs_f32(x);
  let near = log_of_more(a + a * a / (1.0 + sqrt(1.0 + a * a)));
  return with_sign(select(log_f32(a) + LN_2, near, magnitude_bits(x) < 0x46000000u), sign_bit(x));
}

fn acosh_f32(x: f32) -> f32 {
  let over = opaque(x - 1.0);
  let usual = select(log_f32(x) + LN_2, log_of_more(over + sqrt(over * (over + 2.0))), magnitude_bits(x) < 0x46000000u);
  return select(not_a_number(), usual, bitcast<i32>(x) >= 0x3f800000);
}

fn atanh_f32(x: f32) -> f32 {
  let a = abs_f32(x);
  let usual = select(0.5 * log_of_more(2.0 * a / opaque(1.0 - a)), infinity(), magnitude_bits(x) == 0x3f800000u);
  return within_one(x, with_sign(usual, sign_bit(x)));
}
