{# A workgroup filters a tile along every axis but the innermost into workgroup memory, where reads are whole
   words whatever the ratio, and then along the innermost out of it. Four rows go together in each cell, so
   that they share their addressing and the columns' taps. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "common/ragged_output.wgsl" %}
{% include "resample/axes.wgsl" %}
{% include "resample/output.wgsl" %}

alias Cell = vec4<Number>;

var<workgroup> staged: array<vec4u, {{ staged_quads }}>;

// A gap after every eight cells spreads strided accesses over the banks.
fn cell_offset(column: u32) -> u32 {
  return column + (column >> 3u);
}

// A group has an address and a weight for each tap, and then a flag for rows inside the crop.
fn row_taps_of(group: u32) -> u32 {
  return p_row_taps_at() + group * (2u * p_row_taps() + 1u);
}

fn stage_row_taps(first_row: u32, item: u32) {
  let group = over_row_taps(item);
  let tap = item - group * p_row_taps();
{% for r in range(4) %}
  let r{{ r }} = outer_tap(min(first_row + 4u * group + {{ r }}u, p_rows() - 1u), tap);
{% endfor %}
  let at = row_taps_of(group);
  staged[at + 2u * tap] = vec4u(r0.address, r1.address, r2.address, r3.address);
  staged[at + 2u * tap + 1u] = bitcast<vec4u>(vec4f(r0.weight, r1.weight, r2.weight, r3.weight));
{% if cropped %}
  if tap == 0u { staged[at + 2u * p_row_taps()] = vec4u(vec4(r0.inside, r1.inside, r2.inside, r3.inside)); }
{% endif %}
}

alias Cells = array<Cell, {{ read_lanes }}>;

fn add_row_tap(sum: Cells, at: u32, offset: u32) -> Cells {
  let addresses = staged[at] + offset;
  let weights = bitcast<vec4f>(staged[at + 1u]);
{% for r in range(4) %}
  let r{{ r }} = input_read(addresses[{{ r }}]);
{% endfor %}
  return Cells(
{% for l in range(read_lanes) %}
    {{ "" }}{% if not nearest %}fma(weights, {% endif %}Cell({% for r in range(4) %}{{ input_element }}(r{{ r }}[{{ quotient(l, input_lanes) }}], {{ l % input_lanes }}u), {% endfor %}){% if not nearest %}, sum[{{ l }}]){% endif %},
{% endfor %}
  );
}

// `span` is the tile's first input element of a row, and its number of reads.
fn filter_rows(span: vec2u, item: u32) {
  let group = over_reads(item);
  let read = item - group * p_reads();
  if read >= span.y { return; }
  let column = read * {{ read_lanes }}u;
  let offset = (span.x + column) * {{ input_size }}u;
  var sum = Cells();
{% if tap_loop %}
  for (var tap = 0u; tap < p_row_taps(); tap += {{ tap_unroll }}u) {
{% else %}
  {
    let tap = 0u;
{% endif %}
{% for t in range(tap_unroll) %}
    sum = add_row_tap(sum, row_taps_of(group) + 2u * (tap + {{ t }}u), offset);
{% endfor %}
  }
  let at = group * p_group_cells() + cell_offset(column);
{% for l in range(read_lanes) %}
  staged[at + cell_offset({{ l }}u)] = bitcast<vec4u>(sum[{{ l }}]);
{% endfor %}
}

// An output column, with the first four of its taps as offsets of cells.
struct Column {
  element: u32,
  pixel: u32,
  shift: u32,  // from an input pixel's first element to this channel's place in the tile
  taps: Quad,
}

fn column_taps(pixel: u32, shift: u32, quad: u32) -> Quad {
  let taps = tap_quad(p_column_table(), pixel, quad, {{ columns.held == 1 or columns.held == 2 }});
  let at = taps.inputs{% if has_channels %} * p_channels(){% endif %} + shift;
  return Quad(at + (at >> vec4u(3u)), taps.weights);
}

fn find_column(span: vec2u, unbounded: u32) -> Column {
  let element = u32(clamp(i32(unbounded), 0, i32(p_row_bytes() / {{ quotient(4, word_lanes) }}u) - 1));
{% if has_channels %}
  let pixel = over_channels(element);
  let shift = element - pixel * p_channels() - span.x;
{% else %}
  let pixel = element;
  let shift = 0u - span.x;
{% endif %}
  return Column(element, pixel, shift, column_taps(pixel, shift, 0u));
}

fn filter_column(group: u32, column: Column) -> Cell {
  let cells = group * p_group_cells();
{% if nearest %}
  var sum = staged[cells + column.taps.inputs.x];
{% else %}
  var sum = Cell();
  {% for t in range(4) %}
    {% if t < columns.held or columns.held == 0 %}
  sum = fma(Cell(column.taps.weights[{{ t }}]), bitcast<Cell>(staged[cells + column.taps.inputs[{{ t }}]]), sum);
    {% endif %}
  {% endfor %}
  {% if columns.held == 0 %}
  for (var quad = 1u; quad < p_column_taps() / 4u; quad++) {
    let taps = column_taps(column.pixel, column.shift, quad);
    {% for t in range(4) %}
    sum = fma(Cell(taps.weights[{{ t }}]), bitcast<Cell>(staged[cells + taps.inputs[{{ t }}]]), sum);
    {% endfor %}
  }
  {% endif %}
{% endif %}
{% if cropped %}
  let inside = u32(column.element >= p_column_inside().x && column.element < p_column_inside().y);
  sum = select(sum, Cell(fill(column.element)), staged[row_taps_of(group) + 2u * p_row_taps()] * inside == vec4u());
{% endif %}
  return sum;
}

// Writes word number `word` of four rows. In a ragged row it starts in the word `before` of the packed row.
fn store_rows(row: u32, word: u32, before: vec4u, packed: vec4u) {
{% for r in range(4) %}
  if row + {{ r }}u < p_rows() {
    let address = p_output_address() + (row + {{ r }}u) * p_row_bytes();
  {% if ragged %}
    store_in_run(address, p_row_bytes(), word, delay(before[{{ r }}], packed[{{ r }}], address));
  {% else %}
    store_in_run(address, p_row_bytes(), word, packed[{{ r }}]);
  {% endif %}
  }
{% endfor %}
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  if workgroup_number(id) >= p_workgroups() { return; }
  let row_tile = over_column_tiles(workgroup_number(id));
  let column_tile = workgroup_number(id) - row_tile * p_column_tiles();
  let first_row = row_tile * 4u * p_groups();
  let span = table[p_spans() + column_tile].xy;

  for (var item = thread; item < p_groups() * p_row_taps(); item += WORKGROUP_SIZE) {
    stage_row_taps(first_row, item);
  }
  workgroupBarrier();

  for (var item = thread; item < p_groups() * p_reads(); item += WORKGROUP_SIZE) {
    filter_rows(span, item);
  }

  // An invocation keeps to one word of a row. The first of a ragged tile only supplies its neighbour.
  let own_set = over_words(thread);
  let own_word = thread - own_set * p_words();
  let first_group = select(p_groups(), own_set, own_set < p_sets());
  let word = {% if ragged %}column_tile * (p_words() - 1u) + own_word - 1u{% else %}column_tile * p_words() + own_word{% endif %};
{% for k in range(word_lanes) %}
  let column{{ k }} = find_column(span, word * {{ word_lanes }}u + {{ k }}u);
{% endfor %}
  workgroupBarrier();

  for (var group = first_group; group < p_groups(); group += p_sets()) {
{% for k in range(word_lanes) %}
    let cell{{ k }} = filter_column(group, column{{ k }});
{% endfor %}
    let row_elements = p_row_bytes() / {{ quotient(4, word_lanes) }}u;
    let index = (first_row + 4u * group) * row_elements + word * {{ word_lanes }}u;
    let packed = vec4u(
{% for r in range(4) %}
      pack_output(index + {{ r }}u * row_elements, {% for k in range(word_lanes) %}cell{{ k }}[{{ r }}], {% endfor %}),
{% endfor %}
    );
{% if ragged %}
    staged[p_words_at() + group * p_words() + own_word] = packed;
  }
  workgroupBarrier();

  if own_word == 0u { return; }
  for (var group = first_group; group < p_groups(); group += p_sets()) {
    let at = p_words_at() + group * p_words() + own_word;
    store_rows(first_row + 4u * group, word, staged[at - 1u], staged[at]);
{% else %}
    store_rows(first_row + 4u * group, word, packed, packed);
{% endif %}
  }
}
