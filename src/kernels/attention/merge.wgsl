{# Joins the parts of a head's keys. Each gives its own result, and then the logarithm of its weights' total. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "attention/pair.wgsl" %}

fn share(logarithm: f32, most: f32) -> f32 { return exp(max(logarithm - most, -100.0)); }

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let index = 2u * (workgroup_number(id) * WORKGROUP_SIZE + thread);
  if index >= p_counts().x { return; }
  let pitch = p_size() + 1u;
  let first = p_parts() + over_size(index) * p_counts().y * pitch;
  let column = index - over_size(index) * p_size();
  var most = -0x1.fffffep127f;
  var total = 0.0;
  var sum = vec2f();
  // Sixteen parts at a time, whose loads are all in flight.
  for (var part = 0u; part < p_counts().y; part += 16u) {
    let before = most;
{% for i in range(16) %}
    let at{{ i }} = first + min(part + {{ i }}u, p_counts().y - 1u) * pitch;
    let logarithm{{ i }} = parts[at{{ i }} + p_size()];
    let value{{ i }} = vec2f(parts[at{{ i }} + column], parts[at{{ i }} + column + 1u]);
    most = max(most, logarithm{{ i }});
{% endfor %}
    total *= share(before, most);
    sum *= share(before, most);
{% for i in range(16) %}
    let weight{{ i }} = select(0.0, share(logarithm{{ i }}, most), part + {{ i }}u < p_counts().y);
    total += weight{{ i }};
    sum += weight{{ i }} * value{{ i }};
{% endfor %}
  }
  store_pair(index / 2u, sum / total);
}
