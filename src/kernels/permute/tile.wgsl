{# A workgroup copies the input's runs of a tile into workgroup memory word for word, then gathers the words
   of the output's runs from there. #}
{% include "common/prelude.wgsl" %}
{% include "common/ragged_output.wgsl" %}

var<workgroup> staged: array<u32, {{ staged_words }}>;

// An item's word in the input, and its place in `staged`.
fn input_item(address: u32, item: u32) -> vec2u {
  let row = over_input_run_words(item);
  let start = vec2u(address, {% if size == 4 %}0u{% else %}address & 3u{% endif %}) + input_row(row);
  return (start >> vec2u(2u)) + (item - row * p_input_run_words());
}

fn element(bit: u32) -> u32 {
{% if size == 4 %}
  return staged[bit >> 5u];
{% else %}
  return (staged[bit >> 5u] >> (bit & 31u)) & first_bytes({{ size }});
{% endif %}
}

struct OutputWord {
  run_address: u32,
  number: u32,
  value: u32,
}

fn gather_word(tile: vec4u, item: u32) -> OutputWord {
  let row = over_output_run_words(item);
  let word = item - row * p_output_run_words();
  let start = vec2u(tile.y, {% if size == 4 %}0u{% else %}(tile.x & 3u) * 8u{% endif %}) + output_row(row);
  // The word's first element, counted along the run. It lies before a run that starts inside the word.
  let column = word * {{ quotient(4, size) }}u{% if ragged %} - (start.x & 3u) / {{ size }}u{% endif %};
  var value = 0u;
{% for k in range(quotient(4, size)) %}
  value += element(start.y + column_bit(column + {{ k }}u)) << {{ 8 * size * k }}u;
{% endfor %}
  return OutputWord(start.x, word, value);
}

fn write_word(word: OutputWord, first_tile: bool, run_bytes: u32) {
{% if ragged %}
  // A word that tiles share is written by the one that holds its first byte. Before the run, this wraps.
  let begin = word.number * 4u - (word.run_address & 3u);
  if begin < p_own_bytes() && begin + 4u <= run_bytes {
    atomicStore(&output[(word.run_address >> 2u) + word.number], word.value);
  } else if begin < p_own_bytes() || (first_tile && word.number == 0u) {
    store_in_run(word.run_address, run_bytes, word.number, word.value);
  }
{% else %}
  store_in_run(word.run_address, run_bytes, word.number, word.value);
{% endif %}
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  if workgroup_number(id) >= p_workgroups() { return; }
  // The tile's input address, output address, and start along the axes that end each side's run.
  let tile = locate(workgroup_number(id));
  let steps = min(p_cut_extents(), p_cut_lengths() - tile.zw);

  let loads = (p_input_rows().x + p_input_rows().y * steps.y) * p_input_run_words();
  for (var first = thread; first < loads; first += {{ load_unroll }}u * WORKGROUP_SIZE) {
{% for i in range(load_unroll) %}
    let item{{ i }} = input_item(tile.x, min(first + {{ i }}u * WORKGROUP_SIZE, loads - 1u));
    let word{{ i }} = input[item{{ i }}.x];
{% endfor %}
{% for i in range(load_unroll) %}
    if first + {{ i }}u * WORKGROUP_SIZE < loads { staged[item{{ i }}.y] = word{{ i }}; }
{% endfor %}
  }
  workgroupBarrier();

  let stores = (p_output_rows().x + p_output_rows().y * steps.x) * p_output_run_words();
  for (var first = thread; first < stores; first += {{ store_unroll }}u * WORKGROUP_SIZE) {
{% for i in range(store_unroll) %}
    let word{{ i }} = gather_word(tile, first + {{ i }}u * WORKGROUP_SIZE);
{% endfor %}
{% for i in range(store_unroll) %}
    if first + {{ i }}u * WORKGROUP_SIZE < stores { write_word(word{{ i }}, tile.w == 0u, steps.y * p_output_step_bytes()); }
{% endfor %}
  }
}
