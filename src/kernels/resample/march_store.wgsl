{# Writing one output row of a strip. #}
{% if ragged %}
{% include "common/ragged_output.wgsl" %}
{% endif %}

// Where a store goes: the address of its plane's first row, and its byte of the row.
struct Places {
  thread: u32,
  own: vec2u,
{% if staged %}
  written: array<vec2u, {{ stores }}>,
{% endif %}
}

fn place_of(invocation: u32, word: u32) -> vec2u {
  let plane = over_columns(invocation);
  let byte = (invocation - plane * p_columns()) * {{ own_bytes }}u + 4u * word;
  // Past the last plane is past the end of any row.
  return vec2u(p_output_address() + plane * p_rows() * p_row_bytes(), select(p_row_bytes() + 8u, byte, plane < p_planes()));
}

fn find_places(first: u32, thread: u32) -> Places {
  var places = Places();
  places.thread = thread;
  places.own = place_of(first + thread, 0u);
{% if staged %}
  {% for s in range(stores) %}
  let word{{ s }} = thread + {{ s }}u * WORKGROUP_SIZE;
  places.written[{{ s }}] = place_of(first + word{{ s }} / {{ stores }}u, word{{ s }} % {{ stores }}u);
  {% endfor %}
{% endif %}
  return places;
}

fn store_words(row_address: u32, byte: u32, words: {{ vector(store_words) }}) {
{% if ragged %}
  if byte > 0u && byte + 4u <= p_row_bytes() {
    atomicStore(&output[(row_address + byte) >> 2u], words);
  } else {
    store_in_run(row_address, p_row_bytes(), byte / 4u, words);
  }
{% else %}
  if byte < p_row_bytes() { output[(row_address + byte) / {{ 4 * store_words }}u] = words; }
{% endif %}
}
{% if staged %}

{% include "resample/march_staging.wgsl" %}
{% endif %}

fn store_row(places: Places, row: u32, values: Row) {
  let row_address = places.own.x + row * p_row_bytes();
  let index = (row_address + places.own.y - p_output_address()) / {{ quotient(4, output_lanes) }}u;
{% for word in packed %}
  {% if ragged or not loop.is_first %}
  let packed{{ loop.index }} = pack_output(index + {{ loop.index * output_lanes }}u - {{ output_lanes }}u, {% for l in word %}{% if l < 0 %}Number(){% else %}values[{{ l }}]{% endif %}, {% endfor %});
  {% endif %}
{% endfor %}
{% for w in range(stores * store_words) %}
  {% if ragged %}
  let word{{ w }} = delay(packed{{ w }}, packed{{ w + 1 }}, row_address + places.own.y);
  {% else %}
  let word{{ w }} = packed{{ w + 1 }};
  {% endif %}
{% endfor %}
{% if staged %}
  {% for s in range(stores) %}
  passing[row & 1u][places.thread * PITCH + {{ s }}u] = word{{ s }};
  {% endfor %}
  workgroupBarrier();
  {% for s in range(stores) %}
  let passed{{ s }} = passed_word(row, places.thread + {{ s }}u * WORKGROUP_SIZE);
  {% endfor %}
{% endif %}
{% for s in range(stores) %}
  {% if staged %}
  store_words(places.written[{{ s }}].x + row * p_row_bytes(), places.written[{{ s }}].y, passed{{ s }});
  {% else if shared_words %}
  store_in_run(row_address + places.own.y, min(p_row_bytes() - places.own.y, {{ own_bytes }}u), {{ s }}u, word{{ s }});
  {% else %}
  store_words(row_address, places.own.y + {{ 4 * store_words * s }}u, {{ vector(store_words) }}({% for w in range(store_words) %}word{{ s * store_words + w }}, {% endfor %}));
  {% endif %}
{% endfor %}
}
