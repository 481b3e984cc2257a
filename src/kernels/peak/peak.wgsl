{# The yardstick of arithmetic: nothing but multiply-adds. With no steps it is an empty dispatch. #}
{% include "common/prelude.wgsl" %}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(local_invocation_index) thread: u32) {
{% if steps > 0 %}
  // Unknown to the compiler and different in each thread, so that nothing folds or runs once for all.
  let seed = f32(thread + opaque_zero());
  let factor = 0.5 + seed / 4096.0;
  let addend = seed + 1.0;
  {% for chain in range(chains) %}
  var sum{{ chain }} = seed + {{ chain }}.0;
  {% endfor %}
  for (var lap = 0u; lap < p_rounds(); lap++) {
  {% for step in range(steps) %}
    {% for chain in range(chains) %}
    sum{{ chain }} = fma(sum{{ chain }}, factor, addend);
    {% endfor %}
  {% endfor %}
  }
  // Never negative, which the compiler cannot know.
  let total = {% for chain in range(chains) %}sum{{ chain }} + {% endfor %}0.0;
  if total < 0.0 { output[0] = bitcast<u32>(total); }
{% else %}
  // It may write, so that a barrier parts it from the next as it parts real kernels.
  if opaque_zero() != 0u { output[0] = thread; }
{% endif %}
}
