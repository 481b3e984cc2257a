{# Each invocation reads a small aligned block by rows, and writes it by columns of 16 bytes. #}
{% include "common/prelude.wgsl" %}
{% include "permute/fused.wgsl" %}
{% if exists("before_moving") %}

fn input_read(address: u32) -> array<u32, {{ read_words }}> {
  {% for c in range(quotient(read_words, before_moving.words)) %}
  let chunk{{ c }} = before_moving(address / {{ before_moving.size }}u + {{ c * before_moving.lanes }}u);
  {% endfor %}
  return array({% for w in range(read_words) %}chunk{{ quotient(w, before_moving.words) }}[{{ w % before_moving.words }}], {% endfor %});
}
{% endif %}

fn store(index: u32, moved: array<u32, 4>) {
  let words = {% if exists("after_moving") %}after_moving((index - p_first_vector()) * {{ after_moving.lanes }}u, moved){% else %}moved{% endif %};
  output[index] = vec4u(words[0], words[1], words[2], words[3]);
}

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
  store((block.y >> 4u) + {{ i }}u * p_output_pitch(), array({% for w in range(4) %}words[{{ 4 * i + w }}], {% endfor %}));
{% endfor %}
}
