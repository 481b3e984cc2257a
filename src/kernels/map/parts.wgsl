{# Several expressions, each written to a dense output. Workgroups go in rounds that advance through all of them
   together, so that what they read alike comes from the cache. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% for part in parts %}
  {% set map = part.body %}
  {% set out = part.output %}
  {% include "map/function.wgsl" %}
  {% include "common/chunk_store.wgsl" %}
{% endfor %}
@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let turn = over_round_groups(workgroup_number(id));
  var place = workgroup_number(id) - turn * p_round_groups();
{% for part in parts %}
  {% set name = part.output.name %}
  if place < p_{{ name }}_groups() {
    let chunk = (turn * p_{{ name }}_groups() + place) * WORKGROUP_SIZE + thread;
    if chunk < p_{{ name }}_chunks() { {{ name }}_store(chunk, {{ part.body.name }}({{ name }}_index(chunk))); }
    return;
  }
  place -= p_{{ name }}_groups();
{% endfor %}
}
