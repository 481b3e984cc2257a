{# The entry point of a kernel whose invocations own aligned chunks of a dense output. The kernel supplies
   compute(index) -> Chunk, the elements from a flat index on. #}
alias Chunk = array<u32, {{ chunk_words }}>;

fn chunk_index(chunk: u32) -> u32 {
  return p_first_index() + chunk * {{ lanes }}u;
}

// What the output holds now, in the chunk that starts at a flat index.
fn output_read(index: u32) -> Chunk {
  let first = p_first_vector() + (index - p_first_index()) / {{ lanes }}u * {{ vectors }}u;
{% if vector_words == 1 %}
  return Chunk({% for w in range(chunk_words) %}output[first + {{ w }}u], {% endfor %});
{% else %}
  let held = output[first];
  return Chunk({% for w in range(chunk_words) %}held[{{ w }}], {% endfor %});
{% endif %}
}

fn store(chunk: u32, computed: Chunk) {
  var words = computed;
  let owned = vec2i(p_owned_bytes() - chunk * {{ 4 * chunk_words }}u);
  if {% if chunk_words == 1 %}owned.x > 0 || {% endif %}owned.y < {{ 4 * chunk_words }} {
    // The bytes around the tensor are someone else's.
    let held = output_read(chunk_index(chunk));
{% for w in range(chunk_words) %}
    words[{{ w }}] = blend(held[{{ w }}], words[{{ w }}], first_bytes(owned.y - {{ 4 * w }}) & ~first_bytes(owned.x - {{ 4 * w }}));
{% endfor %}
  }
{% for v in range(vectors) %}
  output[p_first_vector() + chunk * {{ vectors }}u + {{ v }}u] = {{ vector(vector_words) }}({% for w in range(vector_words) %}words[{{ v + w }}], {% endfor %});
{% endfor %}
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let chunk0 = workgroup_place(workgroup_number(id)) * WORKGROUP_SIZE * {{ chunks_each }}u + thread;
  if chunk0 >= p_chunks() { return; }
  let computed0 = compute(chunk_index(chunk0));
{% for i in range(chunks_each - 1) %}
  let chunk{{ i + 1 }} = chunk{{ i }} + WORKGROUP_SIZE;
  let computed{{ i + 1 }} = compute(chunk_index(select(chunk0, chunk{{ i + 1 }}, chunk{{ i + 1 }} < p_chunks())));
{% endfor %}
{% for i in range(chunks_each) %}
  if chunk{{ i }} < p_chunks() { store(chunk{{ i }}, computed{{ i }}); }
{% endfor %}
}
