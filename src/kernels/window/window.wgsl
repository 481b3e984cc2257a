{# An invocation folds the windows of a small block of outputs, in registers. Its lanes lie along the output's
   innermost axis. The block also spans a few rows, whose windows overlap and so share their loads, and a few
   filters, which share them too. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% include "epilogue/epilogue.wgsl" %}

alias Lanes = {% if lanes == 1 %}f32{% else %}vec{{ lanes }}f{% endif %};
alias Bits = {{ vector(lanes) }};

fn padding() -> f32 { return {% if fold == "add" %}0.0{% else %}neg_f32(infinity()){% endif %}; }
fn is_nan(x: Lanes) -> {% if lanes == 1 %}bool{% else %}vec{{ lanes }}<bool>{% endif %} { return (bitcast<Bits>(x) & Bits(0x7fffffffu)) > Bits(0x7f800000u); }

{% set f = image %}
{% include "window/operand.wgsl" %}
{% if exists("filter") %}
  {% set f = filter %}
  {% include "window/operand.wgsl" %}
{% endif %}
var<private> sums: array<Lanes, {{ fanned * slid }}>;
{% if fold == "arg_max" %}
// For each lane, the complement of its best element's position, under that element's rank.
var<private> best: array<vec2u, {{ lanes }}>;

fn compare(earlier: vec2u, x: f32, place: image_Place) -> vec2u {
  let rank = select(select(0x80000000u + magnitude_bits(x), 0x80000000u - magnitude_bits(x), sign_bit(x) != 0u), 0xffffffffu, is_nan_f32(x));
  let terms = place.{{ at(["y", "yz", "yzw"], image.bounds - 1) }} * p_index_strides();
  let position = {% if image.bounds == 1 %}terms{% else %}dot(terms, {{ vector(image.bounds) }}(1u)){% endif %};
  return select(earlier, vec2u(~position, rank), image_inside(place) & (rank > earlier.y));
}
{% endif %}

// `block` is the first of the other points, of the rows and of the filters.
fn take(block: vec3u, turn: u32) {
  let deep = image_depth(turn);
{% if exists("filter") %}
  {% for j in range(fanned) %}
    {% for t in range(taps) %}
  let w{{ j }}_{{ t }} = weights_lanes(weights_depth(turn) + min(block.z + {{ j }}u, p_extents().z - 1u) * p_weights_fan() + {{ t }}u * p_weights_step(), true);
    {% endfor %}
  {% endfor %}
{% endif %}
{% for r in rows %}
  let x{{ r.row }} = image_lanes(deep + {{ r.row }}u * p_image_step(), {% if r.first == 0 or whole %}true{% else %}block.y + {{ r.first * apart }}u < p_extents().y{% endif %});
  {% for use in r.uses %}
    {% if exists("filter") %}
      {% for j in range(fanned) %}
  sums[{{ j * slid + use.0 }}] = fma(x{{ r.row }}, w{{ j }}_{{ use.1 }}, sums[{{ j * slid + use.0 }}]);
      {% endfor %}
    {% else if fold == "add" %}
  sums[{{ use.0 }}] += x{{ r.row }};
    {% else if fold == "max" %}
  sums[{{ use.0 }}] = select(select(max(sums[{{ use.0 }}], x{{ r.row }}), sums[{{ use.0 }}], is_nan(sums[{{ use.0 }}])), x{{ r.row }}, is_nan(x{{ r.row }}));
    {% else %}
      {% for l in range(lanes) %}
  best[{{ l }}] = compare(best[{{ l }}], x{{ r.row }}{% if lanes > 1 %}[{{ l }}]{% endif %}, image_places[{{ l % image.places }}] + deep);
      {% endfor %}
    {% endif %}
  {% endfor %}
{% endfor %}
}

fn finished(at: vec3u, sum: Lanes) -> Finished {
{% if fold == "arg_max" %}
  let results = Results({% for l in range(lanes) %}best[{{ l }}].x, best[{{ l }}].y, {% endfor %});
{% else %}
  let results = Results({% for l in range(lanes) %}bitcast<u32>(sum{% if lanes > 1 %}[{{ l }}]{% endif %}), {% endfor %});
{% endif %}
  return finish_at(vec3u(at.x, min(at.yz, p_extents().yz - 1u)), results);
}

fn store(base: u32, at: vec3u, words: Finished) {
  if {% if whole %}true{% else %}all(at.yz < p_extents().yz){% endif %} {
    store_chunk(base + at.z * p_output_steps().x + at.y * p_output_steps().y, p_extents().x - at.x, words);
  }
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let invocation = workgroup_number(id) * WORKGROUP_SIZE + thread;
  if invocation >= p_invocations() { return; }
  let block = block_of(invocation);
  if block.y >= p_extents().y { return; }
  image_start(block.x, block.y * {{ stride }}u * p_image_step());
{% if exists("filter") %}
  weights_start(block.x, weights_Place());
{% endif %}
{% for s in range(fanned * slid) %}
  sums[{{ s }}] = Lanes(padding());
{% endfor %}
{% if unrolled > 0 %}
  {% for turn in range(unrolled) %}
  take(block, {{ turn }}u);
  {% endfor %}
{% else %}
  for (var turn = 0u; turn < p_depth(); turn++) { take(block, turn); }
{% endif %}
  let base = output_rest(block.x);
{% for j in range(fanned) %}
  // The epilogue's loads come before the stores, or each would wait for the one before.
  {% for s in range(slid) %}
  let words{{ j }}_{{ s }} = finished(block + vec3u(0u, {{ s * apart }}u, {{ j }}u), sums[{{ j * slid + s }}]);
  {% endfor %}
  {% for s in range(slid) %}
  store(base, block + vec3u(0u, {{ s * apart }}u, {{ j }}u), words{{ j }}_{{ s }});
  {% endfor %}
{% endfor %}
}
