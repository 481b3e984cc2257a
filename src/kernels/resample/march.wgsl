{# An invocation owns a few columns of a strip of rows, and marches down it in registers: it filters each input
   row along the columns once, and reads the next while it does. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "resample/axes.wgsl" %}
{% include "resample/march_columns.wgsl" %}
{% include "resample/march_store.wgsl" %}
{% set step_quads = 1 %}
{% if scatters %}
  {% set step_quads = quotient(depth + 5, 4) %}
{% endif %}

// The next step's row, the outputs that this one completes, and its weights for the open ones.
alias Step = array<vec4u, {{ step_quads }}>;

fn read_step(number: u32) -> Step {
  return Step({% for q in range(step_quads) %}table[p_steps() + number * {{ step_quads }}u + {{ q }}u], {% endfor %});
}

fn add_row(sum: Row, weight: f32, row: Row, careful: bool) -> Row {
  return Row({% for l in lanes %}weigh(sum[{{ loop.index }}], weight, row[{{ loop.index }}], careful), {% endfor %});
}
{% if may_overflow %}

fn total(row: Row) -> f32 {
  return {% for l in lanes %}{% if not loop.is_first %} + {% endif %}row[{{ loop.index }}]{% endfor %};
}
{% endif %}

// Returns a sum that is not finite if some input was not.
fn march(taps: ColumnTaps, column: u32, plane: u32, strip: u32, careful: bool) -> f32 {
  let first = strip * p_strip_rows();
  let end = min(first + p_strip_rows(), p_rows());
  let start = table[p_strips() + strip];
  var number = start.x;
  var open = start.z;
  var next_step = read_step(number);
  var next_words = fetch_row(taps, start.y);
  var row = start.y;
  var witness = 0.0;
{% for d in range(depth) %}
  var held{{ d }} = Row();
{% endfor %}
  while open < end {
    let current = next_step;
    let filtered = filter_row(taps, row, next_words, careful);
    number++;
    row = current[0].x;
    next_step = read_step(number);
    if current[0].y < end { next_words = fetch_row(taps, row); }
{% if may_overflow %}
    witness += total(filtered);
{% endif %}

{% for d in range(depth) %}
  {% if scatters %}
    held{{ d }} = add_row(held{{ d }}, bitcast<f32>(current[{{ quotient(d + 2, 4) }}][{{ (d + 2) % 4 }}]), filtered, careful);
  {% else %}
    held{{ d }} = {% if loop.is_last %}filtered{% else %}held{{ d + 1 }}{% endif %};
  {% endif %}
{% endfor %}
    for (; open < min(current[0].y, end); open++) {
{% if scatters %}
      if open >= first { store_row(plane * p_rows() + open, column, held0); }
  {% for d in range(depth) %}
      held{{ d }} = {% if loop.is_last %}Row(){% else %}held{{ d + 1 }}{% endif %};
  {% endfor %}
{% else if depth == 1 %}
      store_row(plane * p_rows() + open, column, held0);
{% else %}
      let weights = bitcast<vec4f>(table[p_outputs() + open]);
      var sum = Row();
  {% for d in range(depth) %}
      sum = add_row(sum, weights[{{ d }}], held{{ d }}, careful);
  {% endfor %}
      store_row(plane * p_rows() + open, column, sum);
{% endif %}
    }
  }
  return witness;
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let invocation = workgroup_number(id) * WORKGROUP_SIZE + thread;
  if invocation >= p_invocations() { return; }
  // Strips come last, so that neighbouring invocations take the same branches.
  let rest = over_columns(invocation);
  let column = invocation - rest * p_columns();
  let strip = over_planes(rest);
  let plane = rest - strip * p_planes();
  let taps = look_up(column, plane);
  let witness = march(taps, column, plane, strip, false);
{% if may_overflow %}
  // A weight of zero lets a NaN or an infinity leak to outputs that do not depend on it. That is rare, so only
  // then is the strip done again, with a test at every tap.
  if (bitcast<u32>(witness) & 0x7f800000u) == 0x7f800000u { march(taps, column, plane, strip, true); }
{% endif %}
}
