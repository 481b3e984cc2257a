{# Stores to the chunks of the dense output `out`, which `declare_chunks` has declared. #}
alias {{ out.name }}_Chunk = array<u32, {{ out.words }}>;

fn {{ out.name }}_index(chunk: u32) -> u32 {
  return p_{{ out.name }}_first_index() + chunk * {{ out.lanes }}u;
}

// What the output holds now, in the chunk that starts at a flat index.
fn {{ out.name }}_read(index: u32) -> {{ out.name }}_Chunk {
  let first = p_{{ out.name }}_first_vector() + (index - p_{{ out.name }}_first_index()) / {{ out.lanes }}u * {{ out.vectors }}u;
{% if out.vector_words == 1 %}
  return array({% for w in range(out.words) %}{{ out.name }}[first + {{ w }}u], {% endfor %});
{% else %}
  let held = {{ out.name }}[first];
  return array({% for w in range(out.words) %}held[{{ w }}], {% endfor %});
{% endif %}
}

fn {{ out.name }}_store(chunk: u32, computed: {{ out.name }}_Chunk) {
  var words = computed;
  let owned = vec2i(p_{{ out.name }}_owned_bytes() - chunk * {{ 4 * out.words }}u);
  if {% if out.words == 1 %}owned.x > 0 || {% endif %}owned.y < {{ 4 * out.words }} {
    // The bytes around the tensor are someone else's.
    let held = {{ out.name }}_read({{ out.name }}_index(chunk));
{% for w in range(out.words) %}
    words[{{ w }}] = blend(held[{{ w }}], words[{{ w }}], first_bytes(owned.y - {{ 4 * w }}) & ~first_bytes(owned.x - {{ 4 * w }}));
{% endfor %}
  }
{% for v in range(out.vectors) %}
  {{ out.name }}[p_{{ out.name }}_first_vector() + chunk * {{ out.vectors }}u + {{ v }}u] = {{ vector(out.vector_words) }}({% for w in range(out.vector_words) %}words[{{ v + w }}], {% endfor %});
{% endfor %}
}

