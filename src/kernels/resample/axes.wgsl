{# What the resampling kernels share: finding an output's place, and reading the table of taps. #}
alias Number = {% if nearest %}u32{% else %}f32{% endif %};

struct Place {
  address: u32,  // of the input, with every filtered axis at 0
  inside: bool,  // false outside a crop
  innermost: u32,
{% for f in filters %}
  {{ f.name }}: u32,
{% endfor %}
}

fn locate(index: u32) -> Place {
  var place = Place();
  place.address = p_first_address();
  place.inside = true;
  let rest0 = index;
{% for a in axes %}
  {% if loop.is_last %}
  let at{{ loop.index }} = rest{{ loop.index }};
  {% else %}
  let rest{{ loop.index1 }} = over_{{ a.name }}_extent(rest{{ loop.index }});
  let at{{ loop.index }} = rest{{ loop.index }} - rest{{ loop.index1 }} * p_{{ a.name }}_extent();
  {% endif %}
  {% if a.filtered %}
  place.{{ a.name }} = at{{ loop.index }};
  {% else %}
  place.address += at{{ loop.index }} * p_{{ a.name }}_stride();
  {% endif %}
  {% if cropped %}
  place.inside = place.inside && at{{ loop.index }} >= p_{{ a.name }}_inside().x && at{{ loop.index }} < p_{{ a.name }}_inside().y;
  {% endif %}
  {% if loop.is_first %}
  place.innermost = at0;
  {% endif %}
{% endfor %}
  return place;
}

// Four taps of one output: their inputs and weights. `planes` is the table's start and the planes' length.
struct Quad {
  inputs: vec4u,
  weights: vec4f,
}

// A lane outside the tensor takes the last output's taps.
fn tap_head(planes: vec2u, output: u32) -> u32 {
  return planes.x + min(output, planes.y - 1u);
}

fn tap_quad(planes: vec2u, output: u32, quad: u32, short: bool) -> Quad {
  let head = table[tap_head(planes, output)];
  let inputs = min(head.x + 4u * quad + vec4u(0u, 1u, 2u, 3u), head.yyyy);
  if short { return Quad(inputs, bitcast<vec4f>(head.zwzw)); }
  return Quad(inputs, bitcast<vec4f>(table[tap_head(planes, output) + (1u + quad) * planes.y]));
}

struct Tap {
  input: u32,
  weight: f32,
}

// Selections, because indexing a vector by a variable compiles to branches.
fn one_tap(planes: vec2u, output: u32, tap: u32, short: bool) -> Tap {
  let head = table[tap_head(planes, output)];
  let weights = tap_quad(planes, output, tap / 4u, short).weights;
  let pair = select(weights.xy, weights.zw, (tap & 2u) != 0u);
  return Tap(min(head.x + tap, head.y), select(pair.x, pair.y, (tap & 1u) != 0u));
}

struct OuterTap {
  address: u32,
  weight: f32,
  inside: bool,
}

// One term of the product of the located axes' filters.
fn outer_tap(index: u32, tap: u32) -> OuterTap {
  let place = locate(index);
  var result = OuterTap(place.address, 1.0, place.inside);
  var rest = tap;
{% for f in filters %}
  {
    let own = one_tap(p_{{ f.name }}_table(), place.{{ f.name }}, rest{% if not loop.is_last %} % p_{{ f.name }}_taps(){% endif %}, {{ f.held == 1 or f.held == 2 }});
    result.address += own.input * p_{{ f.name }}_stride();
    result.weight *= own.weight;
    rest /= p_{{ f.name }}_taps();
  }
{% endfor %}
  return result;
}
{% if cropped %}

// Odd words of 8-byte elements have a fill of their own.
fn fill(index: u32) -> Number {
  return bitcast<Number>(select(p_fill().x, p_fill().y, (index & 1u) == 1u));
}
{% endif %}
