{# Writing an invocation's part of one output row. #}
{% if ragged %}
{% include "common/ragged_output.wgsl" %}
{% endif %}

fn store_row(row: u32, column: u32, values: Row) {
{% for word in packed %}
  {% if ragged or not loop.is_first %}
  let word{{ loop.index }} = pack_{{ output_format }}({% for l in word %}{% if l < 0 %}Number(){% else %}values[{{ l }}]{% endif %}, {% endfor %});
  {% endif %}
{% endfor %}
  let row_address = p_output_address() + row * p_row_bytes();
  let own = column * {{ own_bytes }}u;
{% if shared_words %}
  let address = row_address + own;
  {% for s in range(stores) %}
  store_in_run(address, min(p_row_bytes() - own, {{ own_bytes }}u), {{ s }}u, delay(word{{ s }}, word{{ s + 1 }}, address));
  {% endfor %}
{% else if ragged %}
  {% for s in range(stores) %}
  let shifted{{ s }} = delay(word{{ s }}, word{{ s + 1 }}, row_address);
  {% endfor %}
  if own > 0u && own + {{ own_bytes }}u <= p_row_bytes() {
  {% for s in range(stores) %}
    atomicStore(&output[((row_address + own) >> 2u) + {{ s }}u], shifted{{ s }});
  {% endfor %}
    return;
  }
  {% for s in range(stores) %}
  store_in_run(row_address, p_row_bytes(), own / 4u + {{ s }}u, shifted{{ s }});
  {% endfor %}
{% else %}
  {% for s in range(stores) %}
  if own + {{ 4 * store_words * s }}u < p_row_bytes() {
    output[(row_address + own) / {{ 4 * store_words }}u + {{ s }}u] = {{ vector(store_words) }}({% for w in range(store_words) %}word{{ s * store_words + w + 1 }}, {% endfor %});
  }
  {% endfor %}
{% endif %}
}
