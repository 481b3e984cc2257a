{# A kernel's way out: a chunk of its results goes through the fused map, and to the output. #}
{% set map = epilogue.map %}
{% include "map/function.wgsl" %}
alias Results = array<u32, {{ epilogue.result_words }}>;
alias Finished = array<u32, {{ map.words }}>;

fn finish(index: u32, results: Results) -> Finished {
  return epilogue(index{% if map.given_words > 0 %}, results{% endif %});
}

{% if length(epilogue.followed) > 0 %}
fn finish_at(at: {{ vector(length(epilogue.followed)) }}, results: Results) -> Finished {
  return finish(0u{% for f in epilogue.followed %}{% if f > 0 %} + at[{{ loop.index }}] * p_epilogue_steps()[{{ loop.index }}]{% endif %}{% endfor %}, results);
}

{% endif %}
// Stores the first `lanes` lanes at a byte address. Only the dispatch's last chunk may end inside a vector.
fn store_chunk(address: u32, lanes: u32, words: Finished) {
{% if epilogue.half %}
  output[address / 2u] = f16(unpack2x16float(words[0]).x);
{% else %}
  let first = address / {{ 4 * epilogue.vector_words }}u;
  let bytes = i32(min(lanes, {{ map.lanes }}u)) * {{ map.size }};
{% for v in range(epilogue.vectors) %}
  {% set w0 = v * epilogue.vector_words %}
  if bytes >= {{ 4 * (w0 + epilogue.vector_words) }} {
    output[first + {{ v }}u] = {{ vector(epilogue.vector_words) }}({% for w in range(epilogue.vector_words) %}words[{{ w0 + w }}], {% endfor %});
  }
  {% if map.size < 4 * epilogue.vector_words %}
  else if bytes > {{ 4 * w0 }} {
    let held = output[first + {{ v }}u];
    output[first + {{ v }}u] = {{ vector(epilogue.vector_words) }}(
    {% for w in range(epilogue.vector_words) %}
      blend(held{% if epilogue.vector_words > 1 %}[{{ w }}]{% endif %}, words[{{ w0 + w }}], first_bytes(bytes - {{ 4 * (w0 + w) }})),
    {% endfor %}
    );
  }
  {% endif %}
{% endfor %}
{% endif %}
}
