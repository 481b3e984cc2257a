{# Arithmetic on integers and bools. An integer of up to 32 bits is a u32, with its sign extended, and one of 64
   bits a vec2u, low word first. Results wrap, and dividing by zero gives zero. #}
fn exact_bool(word: u32, k: u32) -> bool { return (word & (0xffu << (8u * k))) != 0u; }
fn exact_uint8(word: u32, k: u32) -> u32 { return (word >> (8u * k)) & 0xffu; }
fn exact_uint16(word: u32, k: u32) -> u32 { return (word >> (16u * k)) & 0xffffu; }
fn exact_uint32(word: u32, k: u32) -> u32 { return word; }
fn exact_int8(word: u32, k: u32) -> u32 { return u32(i32(word << (24u - 8u * k)) >> 24u); }
fn exact_int16(word: u32, k: u32) -> u32 { return u32(i32(word << (16u - 16u * k)) >> 16u); }
fn exact_int32(word: u32, k: u32) -> u32 { return word; }

fn not_bool(a: bool) -> bool { return !a; }
fn and_bool(a: bool, b: bool) -> bool { return a & b; }
fn or_bool(a: bool, b: bool) -> bool { return a | b; }
fn xor_bool(a: bool, b: bool) -> bool { return a != b; }
fn equal_bool(a: bool, b: bool) -> bool { return a == b; }
fn select_bool(condition: bool, a: bool, b: bool) -> bool { return select(b, a, condition); }
fn select_f32(condition: bool, a: f32, b: f32) -> f32 { return select(b, a, condition); }
fn select_f64(condition: bool, a: vec2u, b: vec2u) -> vec2u { return select(b, a, condition); }

alias Bits32 = u32;
fn widen_u32(a: u32) -> vec2u { return vec2u(a, 0u); }
fn widen_i32(a: u32) -> vec2u { return vec2u(a, u32(i32(a) >> 31u)); }
fn small32(a: u32) -> u32 { return a; }
fn negative32(a: u32) -> bool { return i32(a) < 0; }
fn plus32(a: u32, b: u32) -> u32 { return a + b; }
fn minus32(a: u32, b: u32) -> u32 { return a - b; }
fn times32(a: u32, b: u32) -> u32 { return a * b; }
fn less_u32(a: u32, b: u32) -> bool { return a < b; }
fn less_i32(a: u32, b: u32) -> bool { return i32(a) < i32(b); }
fn low32(a: u32) -> u32 { return a; }
fn shifted32(a: u32, count: u32) -> u32 { return a << count; }
fn lowered32(a: u32, count: u32) -> u32 { return a >> count; }
fn quotient32(a: u32, b: u32) -> u32 { return a / b; }

alias Bits64 = vec2u;
fn small64(a: u32) -> vec2u { return vec2u(a, 0u); }
fn low64(a: vec2u) -> u32 { return a.x; }
fn negative64(a: vec2u) -> bool { return i32(a.y) < 0; }
fn plus64(a: vec2u, b: vec2u) -> vec2u { return vec2u(a.x + b.x, a.y + b.y + u32(a.x + b.x < a.x)); }
fn minus64(a: vec2u, b: vec2u) -> vec2u { return vec2u(a.x - b.x, a.y - b.y - u32(a.x < b.x)); }
fn times64(a: vec2u, b: vec2u) -> vec2u { return vec2u(a.x * b.x, high_product(a.x, b.x) + a.x * b.y + a.y * b.x); }
fn less_u64(a: vec2u, b: vec2u) -> bool { return select(a.y < b.y, a.x < b.x, a.y == b.y); }
fn less_i64(a: vec2u, b: vec2u) -> bool { return select(i32(a.y) < i32(b.y), a.x < b.x, a.y == b.y); }
fn leading_zeros64(a: vec2u) -> u32 { return select(countLeadingZeros(a.y), 32u + countLeadingZeros(a.x), a.y == 0u); }
fn halved64(a: vec2u) -> vec2u { return vec2u((a.x >> 1u) | (a.y << 31u), a.y >> 1u); }

// For a count under 64.
fn shifted64(a: vec2u, count: u32) -> vec2u {
  let bits = count & 31u;
  return select(vec2u(a.x << bits, (a.y << bits) | ((a.x >> 1u) >> (31u - bits))), vec2u(0u, a.x << bits), count >= 32u);
}

fn lowered64(a: vec2u, count: u32) -> vec2u {
  let bits = count & 31u;
  return select(vec2u(funnel(a.x, a.y, bits), a.y >> bits), vec2u(a.y >> bits, 0u), count >= 32u);
}

// Unsigned, and by a divisor that is not zero.
fn quotient64(a: vec2u, b: vec2u) -> vec2u {
  if (a.y | b.y) == 0u { return vec2u(a.x / b.x, 0u); }
  if less_u64(a, b) { return vec2u(); }
  let places = leading_zeros64(b) - leading_zeros64(a);
  var rest = a;
  var part = shifted64(b, places);
  var result = vec2u();
  for (var place = 0u; place <= places; place++) {
    let goes = !less_u64(rest, part);
    rest = select(rest, minus64(rest, part), goes);
    result = shifted64(result, 1u) | vec2u(u32(goes), 0u);
    part = halved64(part);
  }
  return result;
}
{% for width in [32, 64] %}
  {% for letter in ["u", "i"] %}

fn is_minus_{{ letter }}{{ width }}(a: Bits{{ width }}) -> bool { return {% if letter == "i" %}negative{{ width }}(a){% else %}false{% endif %}; }
    {% set T = "Bits" + text(width) %}
    {% set c = letter + text(width) %}
fn select_{{ c }}(condition: bool, a: {{ T }}, b: {{ T }}) -> {{ T }} { return select(b, a, condition); }
fn and_{{ c }}(a: {{ T }}, b: {{ T }}) -> {{ T }} { return a & b; }
fn or_{{ c }}(a: {{ T }}, b: {{ T }}) -> {{ T }} { return a | b; }
fn xor_{{ c }}(a: {{ T }}, b: {{ T }}) -> {{ T }} { return a ^ b; }
fn complement_{{ c }}(a: {{ T }}) -> {{ T }} { return ~a; }
fn equal_{{ c }}(a: {{ T }}, b: {{ T }}) -> bool { return all(a == b); }
fn greater_{{ c }}(a: {{ T }}, b: {{ T }}) -> bool { return less_{{ c }}(b, a); }
fn less_equal_{{ c }}(a: {{ T }}, b: {{ T }}) -> bool { return !less_{{ c }}(b, a); }
fn greater_equal_{{ c }}(a: {{ T }}, b: {{ T }}) -> bool { return !less_{{ c }}(a, b); }
fn add_{{ c }}(a: {{ T }}, b: {{ T }}) -> {{ T }} { return plus{{ width }}(a, b); }
fn sub_{{ c }}(a: {{ T }}, b: {{ T }}) -> {{ T }} { return minus{{ width }}(a, b); }
fn mul_{{ c }}(a: {{ T }}, b: {{ T }}) -> {{ T }} { return times{{ width }}(a, b); }
fn min_{{ c }}(a: {{ T }}, b: {{ T }}) -> {{ T }} { return select(b, a, less_{{ c }}(a, b)); }
fn max_{{ c }}(a: {{ T }}, b: {{ T }}) -> {{ T }} { return select(a, b, less_{{ c }}(a, b)); }
fn neg_{{ c }}(a: {{ T }}) -> {{ T }} { return minus{{ width }}({{ T }}(), a); }
fn abs_{{ c }}(a: {{ T }}) -> {{ T }} { return select(a, neg_{{ c }}(a), is_minus_{{ c }}(a)); }
fn relu_{{ c }}(a: {{ T }}) -> {{ T }} { return max_{{ c }}(a, {{ T }}()); }
fn leaky_relu_{{ c }}(a: {{ T }}, slope: {{ T }}) -> {{ T }} { return select(a, mul_{{ c }}(a, slope), is_minus_{{ c }}(a)); }

// A count that is negative, or past the width, shifts every bit out.
fn shift_left_{{ c }}(a: {{ T }}, count: {{ T }}) -> {{ T }} {
  return select({{ T }}(), shifted{{ width }}(a, low{{ width }}(count)), less_u{{ width }}(count, small{{ width }}({{ width }}u)));
}

fn shift_right_{{ c }}(a: {{ T }}, count: {{ T }}) -> {{ T }} {
  let sign = select({{ T }}(), ~{{ T }}(), is_minus_{{ c }}(a));
  return select(sign, lowered{{ width }}(a ^ sign, low{{ width }}(count)) ^ sign, less_u{{ width }}(count, small{{ width }}({{ width }}u)));
}

fn sign_{{ c }}(a: {{ T }}) -> {{ T }} {
  return select(small{{ width }}(u32(any(a != {{ T }}()))), ~{{ T }}(), is_minus_{{ c }}(a));
}

fn div_{{ c }}(a: {{ T }}, b: {{ T }}) -> {{ T }} {
  if all(b == {{ T }}()) { return b; }
  let magnitude = quotient{{ width }}(abs_{{ c }}(a), abs_{{ c }}(b));
  return select(magnitude, neg_{{ c }}(magnitude), is_minus_{{ c }}(a) != is_minus_{{ c }}(b));
}

// With the sign of the dividend.
fn fmod_{{ c }}(a: {{ T }}, b: {{ T }}) -> {{ T }} {
  return select(sub_{{ c }}(a, mul_{{ c }}(div_{{ c }}(a, b), b)), b, all(b == {{ T }}()));
}

// With the sign of the divisor.
fn mod_{{ c }}(a: {{ T }}, b: {{ T }}) -> {{ T }} {
  let rest = fmod_{{ c }}(a, b);
  return select(rest, add_{{ c }}(rest, b), any(rest != {{ T }}()) && is_minus_{{ c }}(rest) != is_minus_{{ c }}(b));
}

// The exponent is a uint64.
fn unsigned_pow_{{ c }}(base: {{ T }}, exponent: vec2u) -> {{ T }} {
  var result = small{{ width }}(1u);
  var square = base;
  for (var bits = exponent; any(bits != vec2u()); bits = halved64(bits)) {
    result = select(result, mul_{{ c }}(result, square), (bits.x & 1u) == 1u);
    square = mul_{{ c }}(square, square);
  }
  return result;
}

// The exponent is an int64. A negative one leaves a fraction, and so zero, of any base but 1 and -1.
fn pow_{{ c }}(base: {{ T }}, exponent: vec2u) -> {{ T }} {
  let vanishes = negative64(exponent) && any(abs_{{ c }}(base) != small{{ width }}(1u));
  return select(unsigned_pow_{{ c }}(base, abs_i64(exponent)), {{ T }}(), vanishes);
}
  {% endfor %}
{% endfor %}

