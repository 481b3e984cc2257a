{# Joins the parts of a head's keys. Each gives its own result, and then the logarithm of its weights' total. #}
{% include "common/prelude.wgsl" %}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let index = workgroup_number(id) * WORKGROUP_SIZE + thread;
  if index >= p_counts().x { return; }
  let pitch = p_size() + 1u;
  let first = p_parts() + over_size(index) * p_counts().y * pitch;
  let end = first + p_counts().y * pitch;
  var most = parts[first + p_size()];
  for (var at = first; at < end; at += pitch) { most = max(most, parts[at + p_size()]); }
  var total = 0.0;
  var sum = 0.0;
  for (var at = first; at < end; at += pitch) {
    let weight = exp(max(parts[at + p_size()] - most, -100.0));
    total += weight;
    sum += weight * parts[at + index - over_size(index) * p_size()];
  }
  output[p_output() + index] = sum / total;
}
