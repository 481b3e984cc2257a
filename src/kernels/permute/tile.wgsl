{# A workgroup copies the input's runs of a tile into workgroup memory word for word, then gathers the words
   of the output's runs from there. #}
{% include "common/prelude.wgsl" %}
{% include "common/ragged_output.wgsl" %}
{% include "permute/fused.wgsl" %}

var<workgroup> staged: array<u32, {{ staged_words }}>;

// The row and the word that an invocation moves in a turn. Past the tile's last row, it has none.
{% set side = loads %}
{% include "permute/tile_item.wgsl" %}
{% set side = stores %}
{% include "permute/tile_item.wgsl" %}

// An item's word in the input, and its place in `staged`.
fn input_places(address: u32, item: vec2u) -> vec2u {
  let start = vec2u(address, {% if size == 4 %}0u{% else %}address & 3u{% endif %}) + input_row(item.x);
  return (start >> vec2u(2u)) + item.y;
}

fn input_word(index: u32) -> u32 {
{% if exists("before_moving") %}
  return before_moving(index * {{ before_moving.lanes }}u)[0];
{% else %}
  return input[min(index, arrayLength(&input) - 1u)];
{% endif %}
}

// An element outside the tile, which is then dropped, may lie anywhere.
fn element(bit: u32, words_on: u32) -> u32 {
  let word = staged[min((bit >> 5u) + words_on, {{ staged_words - 1 }}u)];
{% if size == 4 %}
  return word;
{% else %}
  return (word >> (bit & 31u)) & first_bytes({{ size }});
{% endif %}
}

struct OutputWord {
  index: u32,
  late: u32,    // bytes of its first word that lie before the run
  number: u32,  // in the run
  value: u32,
}

// An item's word, or the one that lies `words_on` from it in the output and in `staged`.
fn gather_word(tile: vec4u, item: vec2u, words_on: vec2u) -> OutputWord {
  let start = vec2u(tile.y, {% if size == 4 %}0u{% else %}tile.x & 3u{% endif %}) + output_row(item.x);
  let late = {% if ragged %}start.x & 3u{% else %}0u{% endif %};
  // The word's first element, counted along the run. It lies before a run that starts inside the word.
  let column = item.y * {{ quotient(4, size) }}u - late / {{ size }}u;
  var value = 0u;
{% for k in range(quotient(4, size)) %}
  value += element(8u * start.y + column_bit(column + {{ k }}u), words_on.y) << {{ 8 * size * k }}u;
{% endfor %}
  let index = (start.x >> 2u) + item.y + words_on.x;
{% if exists("after_moving") %}
  value = after_moving((index - p_first_word()) * {{ after_moving.lanes }}u, array(value))[0];
{% endif %}
  return OutputWord(index, late, item.y, value);
}

fn write_word(word: OutputWord, first_tile: bool, run_bytes: u32) {
  // A word that tiles share is written by the one that holds its first byte. Before the run, this wraps.
  let begin = word.number * 4u - word.late;
{% if ragged %}
  if begin < p_own_bytes() && begin + 4u <= run_bytes {
    atomicStore(&output[word.index], word.value);
  } else if begin < p_own_bytes() || (first_tile && word.number == 0u) {
    store_in_run((word.index - word.number) * 4u + word.late, run_bytes, word.number, word.value);
  }
{% else %}
  if begin < run_bytes { output[word.index] = word.value; }
{% endif %}
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  if workgroup_number(id) >= p_workgroups() { return; }
  // The tile's input address, output address, and start along the axes that end each side's run.
  let tile = locate(workgroup_number(id));
  let steps = min(p_cut_extents(), p_cut_lengths() - tile.zw);

  let input_rows = p_input_rows().x + p_input_rows().y * steps.y;
{% if loads.looped %}
  for (var turn = 0u; input_item(thread, turn).x < input_rows; turn += {{ loads.unroll }}u) {
{% else %}
  {
    let turn = 0u;
{% endif %}
{% for i in range(loads.unroll) %}
    let item{{ i }} = input_item(thread, turn + {{ i }}u);
    let places{{ i }} = input_places(tile.x, item{% if loads.even %}0{% else %}{{ i }}{% endif %}) + {{ i }}u * p_input_turn_words();
    var word{{ i }} = 0u;
    if item{{ i }}.x < input_rows { word{{ i }} = input_word(places{{ i }}.x); }
{% endfor %}
{% for i in range(loads.unroll) %}
    if item{{ i }}.x < input_rows { staged[places{{ i }}.y] = word{{ i }}; }
{% endfor %}
  }
  workgroupBarrier();

  let output_rows = p_output_rows().x + p_output_rows().y * steps.x;
{% if stores.looped %}
  for (var turn = 0u; output_item(thread, turn).x < output_rows; turn += {{ stores.unroll }}u) {
{% else %}
  {
    let turn = 0u;
{% endif %}
{% for i in range(stores.unroll) %}
    let item{{ i }} = output_item(thread, turn + {{ i }}u);
    let word{{ i }} = gather_word(tile, item{% if stores.even %}0{% else %}{{ i }}{% endif %}, {{ i }}u * p_output_turn_words());
{% endfor %}
{% for i in range(stores.unroll) %}
    if item{{ i }}.x < output_rows { write_word(word{{ i }}, tile.w == 0u, steps.y * p_output_step_bytes()); }
{% endfor %}
  }
}
