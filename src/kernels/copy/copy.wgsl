{# The yardstick of a benchmark: nothing but 16-byte loads and stores. #}
{% include "common/prelude.wgsl" %}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let first = workgroup_number(id) * WORKGROUP_SIZE * {{ chunks_each }}u + thread;
{% for i in range(chunks_each) %}
  let chunk{{ i }} = first + {{ i }}u * WORKGROUP_SIZE;
  let value{{ i }} = input[p_input_chunk() + min(chunk{{ i }}, p_chunks() - 1u)];
{% endfor %}
{% for i in range(chunks_each) %}
  if chunk{{ i }} < p_chunks() { output[p_output_chunk() + chunk{{ i }}] = value{{ i }}; }
{% endfor %}
}
