{# Normalises along a short axis that is not the innermost, such as an image's channels. An invocation holds all its
   elements in registers, and its neighbours take those next to them. #}
{% include "reduce/fold.wgsl" %}

fn reduce(workgroup: u32, thread: u32, subgroup_size: u32) {
  let column = workgroup * WORKGROUP_SIZE + thread;
  if column >= p_columns() { return; }
  let first = column + over_pitch(column) * {{ length - 1 }}u * p_pitch();
{% for k in range(length) %}
  let x{{ k }} = elements(first + {{ k }}u * p_pitch())[0];
{% endfor %}
  var state = empty();
{% for k in range(length) %}
  state = take(state, x{{ k }}, {{ k }}u);
{% endfor %}
  let by = bitcast<vec2f>(result(state));
{% for k in range(length) %}
  let index{{ k }} = first + {{ k }}u * p_pitch();
  store_chunk(p_output() + index{{ k }} * {{ epilogue.map.size }}u, 1u, finish(index{{ k }}, Results(bitcast<u32>(normalized(bitcast<f32>(x{{ k }}), by)))));
{% endfor %}
}
