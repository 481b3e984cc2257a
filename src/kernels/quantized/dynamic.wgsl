{# DynamicQuantizeLinear in two dispatches. In the first, each workgroup finds how far its part of the input reaches
   above and below 0. In the second, each merges those parts, and stores levels less their zero point as float16. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% set map = input %}
{% include "map/function.wgsl" %}

// As bits, which for floats that are not negative are in their order.
var<workgroup> reach: array<atomic<u32>, 2>;

fn four_at(index: u32) -> vec4f {
  let words = input(min(index, (p_count() - 1u) & ~3u));
  return select(vec4f(), bitcast<vec4f>(vec4u(words[0], words[1], words[2], words[3])), index + vec4u(0u, 1u, 2u, 3u) < vec4u(p_count()));
}

// All invocations call it.
fn merge(thread: u32, own: vec2u) {
  if thread < 2u { atomicStore(&reach[thread], 0u); }
  workgroupBarrier();
  if own.x > atomicLoad(&reach[0]) { atomicMax(&reach[0], own.x); }
  if own.y > atomicLoad(&reach[1]) { atomicMax(&reach[1], own.y); }
  workgroupBarrier();
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let number = workgroup_number(id);
  if number >= p_workgroups() { return; }
  let first = 4u * (number * WORKGROUP_SIZE + thread);
{% if measures %}
  let step = 4u * WORKGROUP_SIZE * p_workgroups();
  var above = vec4f();
  var below = vec4f();
  for (var index = first; index < p_count(); index += 4u * step) {
  {% for u in range(4) %}
    let x{{ u }} = four_at(index + {{ u }}u * step);
    above = max(above, x{{ u }});
    below = max(below, -x{{ u }});
  {% endfor %}
  }
  let own = max(max(vec2f(above.x, below.x), vec2f(above.y, below.y)), max(vec2f(above.z, below.z), vec2f(above.w, below.w)));
  merge(thread, bitcast<vec2u>(own) & vec2u(0x7fffffffu));
  if thread < 2u { parts[2u * number + thread] = atomicLoad(&reach[thread]); }
{% else %}
  let x = four_at(first);
  let part = 2u * min(thread, p_parts() - 1u);
  merge(thread, select(vec2u(), vec2u(parts[part], parts[part + 1u]), thread < p_parts()));
  let below = bitcast<f32>(atomicLoad(&reach[1]));
  let span = opaque(bitcast<f32>(atomicLoad(&reach[0])) + below);
  let scale = opaque(select(1.0, div_f32(span, opaque(255.0)), span > 0.0));
  let zero_point = round(div_f32(below, scale));
  let steps = clamp(round(vec4f({% for l in range(4) %}div_f32(x[{{ l }}], scale), {% endfor %})), vec4f(-zero_point), vec4f(255.0 - zero_point));
  if first == 0u { output[0] = bitcast<vec2u>(vec2f(scale, zero_point)); }
  if first < p_count() { output[2u + first / 4u] = vec2u(pack2x16float(steps.xy), pack2x16float(steps.zw)); }
{% endif %}
}
