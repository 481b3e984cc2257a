{# Calls `reduce`. With subgroups, invocations are numbered so that those of a subgroup lie together. #}
@compute @workgroup_size(WORKGROUP_SIZE)
{% if subgroups %}
fn main(@builtin(workgroup_id) id: vec3u, @builtin(subgroup_id) subgroup: u32, @builtin(subgroup_size) size: u32,
        @builtin(subgroup_invocation_id) member: u32) {
  if workgroup_number(id) < p_workgroups() { reduce(workgroup_number(id), subgroup * size + member, size); }
}
{% else %}
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  if workgroup_number(id) < p_workgroups() { reduce(workgroup_number(id), thread, 1u); }
}
{% endif %}
