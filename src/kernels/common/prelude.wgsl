{# What a DispatchBuilder declared, and the word helpers that every kernel shares. #}
{% if binds_f16 %}
enable f16;
{% endif %}
const WORKGROUP_SIZE = {{ workgroup_size }}u;

struct Parameters {
  opaque_zero: u32,
{% if not baked %}
  {% for p in parameters %}
  {% for i in range(p.size) %}{{ p.name }}_{{ i }}: u32, {% endfor %}{{ "" }}
  {% endfor %}
{% endif %}
}
@group(0) @binding(0) var<uniform> parameters: Parameters;
{% for b in bindings %}
@group(0) @binding({{ loop.index1 }}) var<storage, read{% if b.writable %}_write{% endif %}> {{ b.name }}: array<{{ b.element }}>;
{% endfor %}

{# Functions, not constants: WGSL rejects a constant expression that wraps. #}
{% for p in parameters %}
  {% if baked %}
fn p_{{ p.name }}() -> {{ vector(p.size) }} { return {{ vector(p.size) }}({{ join(p.values, "u, ") }}u); }
  {% else %}
fn p_{{ p.name }}() -> {{ vector(p.size) }} { return {{ vector(p.size) }}({% for i in range(p.size) %}parameters.{{ p.name }}_{{ i }}, {% endfor %}); }
  {% endif %}
{% endfor %}

// A grid too long for one dimension is folded into two, so its last workgroups may have nothing to do.
fn workgroup_number(id: vec3u) -> u32 {
  return id.y * p_grid_width() + id.x;
}

// A zero that no compiler knows. Mesa 22 compiles a shader anew for the value of a uniform that alone decides a
// branch, which this one, joined to a length, never does.
fn opaque_zero() -> u32 {
  return parameters.opaque_zero & arrayLength(&{{ bindings.0.name }});
}

// WGSL lets a compiler reorder float arithmetic, fold its constants, and take x - x for 0. None can see through
// this, for it does not know that the word added is zero.
fn opaque(x: f32) -> f32 {
  return bitcast<f32>(bitcast<u32>(x) + opaque_zero());
}

// The word that starts `bits` (0 to 31) into `low` and runs on into `high`.
fn funnel(low: u32, high: u32, bits: u32) -> u32 {
  return (low >> bits) + high * ((0x80000000u >> bits) << 1u);
}

// Ones in the first `count` bytes of a word, for any count.
fn first_bytes(count: i32) -> u32 {
  let half = u32(clamp(count, 0, 4)) * 4u;
  return ~((0xffffffffu << half) << half);
}

// Ones in the bits from `span.x` up to `span.y`, of the first 16.
fn lanes_between(span: vec2i) -> u32 {
  let bounds = vec2u(1u) << vec2u(clamp(span, vec2i(0), vec2i(16)));
  return (bounds.y - 1u) & ~(bounds.x - 1u);
}

// The high word of a product.
fn high_product(a: u32, b: u32) -> u32 {
  let first = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
  let second = (a & 0xffffu) * (b >> 16u) + (first & 0xffffu);
  return (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u);
}

fn blend(where_clear: u32, where_set: u32, mask: u32) -> u32 {
  return (where_clear & ~mask) | (where_set & mask);
}

{% include "common/indexing.wgsl" %}
{% include "common/words.wgsl" %}
