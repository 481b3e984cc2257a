{# Steps of linear attention. A team holds one column of a head's state in its registers. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% for map in functions %}
{% include "map/function.wgsl" %}
{% endfor %}

const TEAM = {{ team }}u;
var<workgroup> partial: array<f32, WORKGROUP_SIZE>;

fn team_sum(own: f32, thread: u32) -> f32 {
  partial[thread] = own;
  workgroupBarrier();
  var sum = 0.0;
  for (var other = 0u; other < TEAM; other++) { sum += partial[thread - thread % TEAM + other]; }
  workgroupBarrier();
  return sum;
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  if workgroup_number(id) >= p_workgroups() { return; }
  let tile = tile_of(workgroup_number(id));  // its first column, its head and its batch
  let key_size = p_sizes().z;
  let width = p_sizes().w;
  let exists = tile.x + thread / TEAM < width;
  let column = min(tile.x + thread / TEAM, width - 1u);
  let matrix = p_output() + (tile.z * p_sizes().x + tile.y) * key_size * width + column;
{% for i in range(held) %}
  let real{{ i }} = exists & (thread % TEAM + {{ i }}u * TEAM < key_size);
  let row{{ i }} = min(thread % TEAM + {{ i }}u * TEAM, key_size - 1u);
  var state{{ i }} = 0.0;
  if real{{ i }} { state{{ i }} = output[matrix + row{{ i }} * width]; }
{% endfor %}
  for (var step = p_steps().x; step < p_steps().y; step++) {
    let token = (tile.z * p_steps().z + step) * p_sizes().x + tile.y;
{% for i in range(held) %}
    let key{{ i }} = select(0.0, bitcast<f32>(keys(token * key_size + row{{ i }})[0]), real{{ i }});
    state{{ i }} *= bitcast<f32>(decays(token * key_size + row{{ i }})[0]);
{% endfor %}
    var value = bitcast<f32>(values(token * width + column)[0]);
{% if delta %}
    value = bitcast<f32>(rates(token)[0]) * (value - team_sum(0.0{% for i in range(held) %} + state{{ i }} * key{{ i }}{% endfor %}, thread));
{% endif %}
{% for i in range(held) %}
    state{{ i }} += key{{ i }} * value;
{% endfor %}
    for (var query = token * p_sizes().y; query < (token + 1u) * p_sizes().y; query++) {
      let answer = team_sum(0.0{% for i in range(held) %} + state{{ i }} * bitcast<f32>(queries(query * key_size + row{{ i }})[0]){% endfor %}, thread);
      if exists & (thread % TEAM == 0u) { output[p_output() + p_answers() + query * width + column] = answer; }
    }
  }
{% for i in range(held) %}
  if real{{ i }} { output[matrix + row{{ i }} * width] = state{{ i }}; }
{% endfor %}
}
