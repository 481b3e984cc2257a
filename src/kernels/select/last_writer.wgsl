{# A maximum does not depend on the order of its terms, so the result repeats bit for bit. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% set map = targets %}
{% include "map/function.wgsl" %}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let index = workgroup_number(id) * WORKGROUP_SIZE + thread;
  if index >= p_counts().x { return; }
  let place = place_of(index)[0];
  if place < p_counts().y { atomicMax(&output[p_output() + place], index + 1u); }
}
