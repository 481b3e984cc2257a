{# Each invocation reads a small aligned block by rows, and writes it by columns of 16 bytes. #}
{% include "common/prelude.wgsl" %}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let invocation = workgroup_number(id) * WORKGROUP_SIZE + thread;
  // The block's input address, output address, and position across and down.
  let block = locate(invocation);
  if invocation >= p_invocations() || any(block.zw >= p_blocks()) { return; }

  let words = transposed(array(
{% for i in range(reads) %}
    input_read(block.x + {{ i }}u * p_input_pitch()),
{% endfor %}
  ));
{% for i in range(writes) %}
  output[(block.y >> 4u) + {{ i }}u * p_output_pitch()] = vec4u({% for w in range(4) %}words[{{ 4 * i + w }}], {% endfor %});
{% endfor %}
}
