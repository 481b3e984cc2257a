{# The entry point of a kernel whose invocations own aligned chunks of a dense output. The kernel supplies
   compute(index) -> Chunk, the elements from a flat index on. With `prepares`, all invocations first call prepare(thread). #}
{% set out = output %}
{% include "common/chunk_store.wgsl" %}
alias Chunk = output_Chunk;

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
{% if exists("prepares") %}
  prepare(thread);
{% endif %}
  let chunk0 = workgroup_place(workgroup_number(id)) * WORKGROUP_SIZE * {{ chunks_each }}u + thread;
  if chunk0 >= p_output_chunks() { return; }
  let computed0 = compute(output_index(chunk0));
{% for i in range(chunks_each - 1) %}
  let chunk{{ i + 1 }} = chunk{{ i }} + WORKGROUP_SIZE;
  let computed{{ i + 1 }} = compute(output_index(select(chunk0, chunk{{ i + 1 }}, chunk{{ i + 1 }} < p_output_chunks())));
{% endfor %}
{% for i in range(chunks_each) %}
  if chunk{{ i }} < p_output_chunks() { output_store(chunk{{ i }}, computed{{ i }}); }
{% endfor %}
}
