{# Writing one output row of a strip, where an invocation's bytes need not start or end on a word. Each word takes
   its first bytes from the word before, through workgroup memory. A row's first invocation passes on the end of
   the row above, so only the two ends of a strip need atomics. #}
{% include "common/ragged_output.wgsl" %}

struct WordPlace {
  plane: u32,     // the address of its plane's first row
  byte: u32,      // of the row; past its end where there is nothing to write
  repeated: u32,  // of its bytes, those that the word before holds too
}

struct Places {
  thread: u32,
  first_row: u32,
  wraps: bool,
  own: WordPlace,
  written: array<WordPlace, {{ stores }}>,
}

fn place_of(invocation: u32, word: u32) -> WordPlace {
  let plane = over_columns(invocation);
  let column = invocation - plane * p_columns() - 1u;
{% if in_runs %}
  let run = run_of(column);
  let byte = (run.pixel * p_channels() + run.channel) * {{ quotient(own_bytes, own_lanes) }}u + 4u * word;
  let repeated = select(0u, run.early * {{ quotient(own_bytes, own_lanes) }}u, word == 0u);
{% else %}
  let byte = column * {{ own_bytes }}u + 4u * word;
  let repeated = 0u;
{% endif %}
  let writes = plane < p_planes() && column < p_columns();
  return WordPlace(p_output_address() + plane * p_rows() * p_row_bytes(), select(p_row_bytes(), byte, writes), repeated);
}

fn find_places(first: u32, thread: u32, first_row: u32) -> Places {
  var places = Places();
  let plane = over_columns(first + thread);
  places.thread = thread;
  places.first_row = first_row;
  places.wraps = first + thread == plane * p_columns() && plane < p_planes();
  places.own = place_of(first + thread, 0u);
{% for s in range(stores) %}
  let word{{ s }} = thread + {{ s }}u * WORKGROUP_SIZE;
  places.written[{{ s }}] = place_of(first + word{{ s }} / {{ stores }}u, word{{ s }} % {{ stores }}u);
{% endfor %}
  // Workgroups overlap by an invocation, for the first word here has none before it.
  if thread == 0u { places.written[0].byte = p_row_bytes(); }
  return places;
}

{% include "resample/march_staging.wgsl" %}

var<private> end_of_row_above: u32;

fn store_word(place: WordPlace, row: u32, first_row: u32, before: u32, own: u32) {
  let address = place.plane + place.byte + row * p_row_bytes();
  let late = address & 3u;
  let value = delay(before << (8u * place.repeated), own, address);
  let whole = place.byte + 4u <= p_row_bytes() + late && (place.byte > 0u || row != first_row);
  if whole{% if in_runs %} && late + place.repeated < 4u{% endif %} { atomicStore(&output[address >> 2u], value); }
}

fn store_row(places: Places, row: u32, values: Row) {
  let byte = select(places.own.byte, p_row_bytes() - {{ own_bytes }}u, places.wraps);
  let index = (places.own.plane + row * p_row_bytes() + byte - p_output_address()) / {{ quotient(4, output_lanes) }}u;
{% for word in packed %}
  {% if not loop.is_first %}
  let word{{ loop.index }} = pack_output(index + {{ (loop.index - 1) * output_lanes }}u, {% for l in word %}values[{{ l }}], {% endfor %});
  passing[row & 1u][places.thread * PITCH + {{ loop.index - 1 }}u] = {% if loop.is_last %}select(word{{ stores }}, end_of_row_above, places.wraps){% else %}word{{ loop.index }}{% endif %};
  {% endif %}
{% endfor %}
  end_of_row_above = word{{ stores }};
  if row == places.first_row && places.own.byte == 0u {
    let address = places.own.plane + row * p_row_bytes();
    store_in_run(address, p_row_bytes(), 0u, delay(0u, word1, address));
  }
  workgroupBarrier();
{% for s in range(stores) %}
  let taken{{ s }} = places.thread + {{ s }}u * WORKGROUP_SIZE;
  let before{{ s }} = passed_word(row, max(taken{{ s }}, 1u) - 1u);
  let own{{ s }} = passed_word(row, taken{{ s }});
{% endfor %}
{% for s in range(stores) %}
  store_word(places.written[{{ s }}], row, places.first_row, before{{ s }}, own{{ s }});
{% endfor %}
}

// Writes what the strip has of the word that the next one starts in.
fn finish_strip(places: Places, end_row: u32) {
  let end = places.own.plane + end_row * p_row_bytes();
  if places.wraps { store_in_run(end & ~3u, end & 3u, 0u, delay(end_of_row_above, 0u, end)); }
}
