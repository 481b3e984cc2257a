{# An invocation walks one run, and stores the running sum at each step. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% set map = input %}
{% include "map/function.wgsl" %}
{% include "epilogue/epilogue.wgsl" %}

{% set sign = "+" %}
{% if multiplies %}{% set sign = "*" %}{% endif %}
fn fold(a: Results, b: Results) -> Results {
{% if real %}
  return Results(bitcast<u32>(bitcast<f32>(a[0]) {{ sign }} bitcast<f32>(b[0])));
{% else if input.size == 8 %}
  let sum = {% if multiplies %}times64{% else %}plus64{% endif %}(vec2u(a[0], a[1]), vec2u(b[0], b[1]));
  return Results(sum.x, sum.y);
{% else %}
  return Results(a[0] {{ sign }} b[0]);
{% endif %}
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let invocation = workgroup_number(id) * WORKGROUP_SIZE + thread;
  if invocation >= p_sizes().x { return; }
  var sum = Results();
  sum[0] = p_start();
  for (var step = 0u; step < p_sizes().y; step++) {
    let index = start_of(invocation) + step * p_sizes().z;
    let next = fold(sum, load(index));
    store_chunk(p_output() + index * {{ epilogue.map.size }}u, 1u, finish(index, {% if exclusive %}sum{% else %}next{% endif %}));
    sum = next;
  }
}
