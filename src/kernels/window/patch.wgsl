{# A workgroup stages the part of a planar image that a tile of outputs reads, a few channels at a time and with its
   padding filled in. Each element's address and bounds are then worked out once, not once for each tap, and the
   taps read at offsets that are constants. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% include "epilogue/epilogue.wgsl" %}
{% set area = x.inputs * y.inputs %}
{% set loads = quotient(area + workgroup_size - 1, workgroup_size) %}
{% set taps = x.taps * y.taps %}
{% set outputs = x.each * y.each %}
{% set quads = quotient(fanned + 3, 4) %}
{% set vectors = fan_groups * quads * staged * taps %}
{% set weight_loads = quotient(vectors + workgroup_size - 1, workgroup_size) %}

const AREA = {{ area }}u;
const STAGED = {{ staged }}u;
// WGSL has each index clamped. Cut up like this, the turns share that work.
var<workgroup> image_patch: array<array<f32, AREA>, STAGED>;
var<private> sums: array<f32, {{ fanned * outputs }}>;
var<private> image_loaded: array<image_Held, {{ staged * loads }}>;
var<private> image_inside: array<bool, {{ staged * loads }}>;

fn padding() -> f32 { return {% if fold == "add" %}0.0{% else %}neg_f32(infinity()){% endif %}; }

fn load_image(thread: u32, tile: vec4u, first_turn: u32) {
{% for i in range(loads) %}
  let element{{ i }} = thread + {{ i }}u * WORKGROUP_SIZE;
  let at{{ i }} = tile.xy * vec2u({{ x.stride }}u, {{ y.stride }}u) + vec2u(element{{ i }} % {{ x.inputs }}u, element{{ i }} / {{ x.inputs }}u * {{ y.apart }}u);
  let place{{ i }} = image_rest(tile.w) + at{{ i }}.x * p_image_column() + at{{ i }}.y * p_image_row();
  let wanted{{ i }} = all(at{{ i }} < p_image_extents()) & (element{{ i }} < AREA);
  {% for t in range(staged) %}
  {
    let place = place{{ i }} + image_depth(first_turn + {{ t }}u);
    let address = place{% if image.bounds > 0 %}.x{% endif %};
    let inside = wanted{{ i }}{% if ragged_turns %} & (first_turn + {{ t }}u < p_turns()){% endif %}{% if image.bounds > 0 %} & all(place.{{ at(["y", "yz", "yzw"], image.bounds - 1) }} < p_image_bounds()){% endif %};
    var held = image_Held();
    if inside { held = image_hold(address); }
    image_loaded[{{ t * loads + i }}] = held;
    image_inside[{{ t * loads + i }}] = inside;
  }
  {% endfor %}
{% endfor %}
}

fn stage_image(thread: u32) {
{% for i in range(loads) %}
  if thread + {{ i }}u * WORKGROUP_SIZE < AREA {
  {% for t in range(staged) %}
    image_patch[{{ t }}][thread + {{ i }}u * WORKGROUP_SIZE] = {% if fold != "add" %}select(padding(), {% endif %}image_value(image_loaded[{{ t * loads + i }}]){% if fold != "add" %}, image_inside[{{ t * loads + i }}]){% endif %};
  {% endfor %}
  }
{% endfor %}
}

{% if exists("filter") %}
// Four filters to a vector: by those, then by turn, then by tap.
const OWN_VECTORS = {{ quads * staged * taps }}u;
var<workgroup> filters: array<array<vec4f, OWN_VECTORS>, {{ fan_groups }}>;
var<private> weights_loaded: array<weights_Held, {{ 4 * weight_loads }}>;

fn load_filters(thread: u32, tile: vec4u, first_turn: u32) {
  {% for i in range(weight_loads) %}
  {
    let vector = thread + {{ i }}u * WORKGROUP_SIZE;
    let tap = vector % {{ taps }}u;
    let turn = first_turn + vector / {{ taps }}u % STAGED;
    let quad = vector / {{ taps * staged }}u;
    let first = tile.z + quad / {{ quads }}u * {{ fanned }}u + quad % {{ quads }}u * 4u;
    let start = weights_rest(tile.w) + weights_depth(turn) + dot(vec3u(tap % {{ x.taps }}u, tap / {{ x.taps }}u, first), p_weights_steps());
    {% for j in range(4) %}
      {% if j < fanned %}
    var held{{ j }} = weights_Held();
    if (vector < {{ vectors }}u) & (first + {{ j }}u < p_extents().z){% if ragged_turns %} & (turn < p_turns()){% endif %} { held{{ j }} = weights_hold(start + {{ j }}u * p_weights_steps().z); }
    weights_loaded[{{ 4 * i + j }}] = held{{ j }};
      {% endif %}
    {% endfor %}
  }
  {% endfor %}
}

fn stage_filters(thread: u32) {
  {% for i in range(weight_loads) %}
  let vector{{ i }} = thread + {{ i }}u * WORKGROUP_SIZE;
  if vector{{ i }} < {{ vectors }}u {
    filters[vector{{ i }} / OWN_VECTORS][vector{{ i }} % OWN_VECTORS] = vec4f({% for j in range(4) %}weights_value(weights_loaded[{{ 4 * i + j }}]), {% endfor %});
  }
  {% endfor %}
}
{% endif %}

fn take(turn: u32, patch_at: u32, group: u32) {
{% if exists("filter") %}
  {% for q in range(quads) %}
    {% for t in range(taps) %}
  let w{{ q }}_{{ t }} = filters[group][turn * {{ taps }}u + {{ q * staged * taps + t }}u];
    {% endfor %}
  {% endfor %}
{% endif %}
{% for r in reads %}
  let x{{ r.offset }} = image_patch[turn][patch_at + {{ r.offset }}u];
  {% for use in r.uses %}
    {% if exists("filter") %}
      {% for j in range(fanned) %}
  sums[{{ j * outputs + use.0 }}] = fma(x{{ r.offset }}, w{{ quotient(j, 4) }}_{{ use.1 }}[{{ j % 4 }}], sums[{{ j * outputs + use.0 }}]);
      {% endfor %}
    {% else %}
  sums[{{ use.0 }}] = {{ fold }}_f32(sums[{{ use.0 }}], x{{ r.offset }});
    {% endif %}
  {% endfor %}
{% endfor %}
}

// `at` is a column, a row and a filter.
fn store(plane: u32, at: vec3u, results: Results) {
  let held = min(at, p_extents() - vec3u({{ lanes }}u, 1u, 1u));
  let words = finish_at(vec4u(held, plane), results);
  if all(at == held) { store_chunk(output_plane(plane) + dot(at, p_output_steps()), {{ lanes }}u, words); }
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  if workgroup_number(id) >= p_workgroups() { return; }
  let tile = tile_of(workgroup_number(id));  // its first column, row and filter, and its plane
  let own = vec3u(thread % {{ x.threads }}u, thread / {{ x.threads }}u % {{ y.threads }}u, thread / {{ x.threads * y.threads }}u);
  let patch_at = own.y * {{ y.each * y.stride * x.inputs }}u + own.x * {{ lanes * x.stride }}u;
{% for s in range(fanned * outputs) %}
  sums[{{ s }}] = padding();
{% endfor %}
  load_image(thread, tile, 0u);
{% if exists("filter") %}
  load_filters(thread, tile, 0u);
{% endif %}
  for (var turn = 0u; turn < p_turns(); turn += STAGED) {
    if turn > 0u { workgroupBarrier(); }
    stage_image(thread);
{% if exists("filter") %}
    stage_filters(thread);
{% endif %}
    workgroupBarrier();
    if turn + STAGED < p_turns() {
      load_image(thread, tile, turn + STAGED);
{% if exists("filter") %}
      load_filters(thread, tile, turn + STAGED);
{% endif %}
    }
{% for t in range(staged) %}
    take({{ t }}u, patch_at, own.z);
{% endfor %}
  }

  let first = tile.xyz + own * vec3u({{ lanes }}u, {{ y.each * y.apart }}u, {{ fanned }}u);
{% for j in range(fanned) %}
  {% for chunk in range(quotient(outputs, lanes)) %}
    {% set o = chunk * lanes %}
  store(tile.w, first + vec3u({{ (o % x.each) * x.threads }}u, {{ quotient(o, x.each) * y.apart }}u, {{ j }}u), Results({% for l in range(lanes) %}bitcast<u32>(sums[{{ j * outputs + o + l }}]), {% endfor %}));
  {% endfor %}
{% endfor %}
}
