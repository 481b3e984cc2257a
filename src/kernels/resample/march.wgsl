{# An invocation owns a few columns of a strip of rows, and marches down it in registers: it filters each input
   row along the columns once, and reads the next while it does. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "resample/axes.wgsl" %}
{% include "resample/output.wgsl" %}
{% include "resample/march_columns.wgsl" %}
{% if passed %}
  {% include "resample/march_pass.wgsl" %}
{% else %}
  {% include "resample/march_store.wgsl" %}
{% endif %}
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
fn march(taps: ColumnTaps, places: Places, strip: u32, careful: bool) -> f32 {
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
      if open >= first { store_row(places, open, held0); }
  {% for d in range(depth) %}
      held{{ d }} = {% if loop.is_last %}Row(){% else %}held{{ d + 1 }}{% endif %};
  {% endfor %}
{% else if depth == 1 %}
      store_row(places, open, held0);
{% else %}
      let weights = bitcast<vec4f>(table[p_outputs() + open]);
      var sum = Row();
  {% for d in range(depth) %}
      sum = add_row(sum, weights[{{ d }}], held{{ d }}, careful);
  {% endfor %}
      store_row(places, open, sum);
{% endif %}
    }
  }
{% if passed %}
  finish_strip(places, end);
{% endif %}
  return witness;
}

{% if staged and may_overflow %}
var<workgroup> overflowed: atomic<u32>;
var<workgroup> any_overflowed: u32;

{% endif %}
@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  if workgroup_number(id) >= p_workgroups() { return; }
  // A workgroup keeps to one strip, so all its invocations take the same branches.
  let strip = over_strip_workgroups(workgroup_number(id));
  let first = (workgroup_number(id) - strip * p_strip_workgroups()) * (WORKGROUP_SIZE{% if passed %} - 1u{% endif %});
  let plane = over_columns(first + thread);
{% if not staged %}
  if plane >= p_planes() { return; }
{% endif %}
  let taps = look_up(first + thread - plane * p_columns(), min(plane, p_planes() - 1u));
  let places = find_places(first, thread{% if passed %}, strip * p_strip_rows(){% endif %});
  let witness = march(taps, places, strip, false);
{% if may_overflow %}

  // A weight of zero lets a NaN or an infinity leak to outputs that do not depend on it. That is rare, so only
  // then is the strip done again, with a test at every tap.
  let suspect = (bitcast<u32>(witness) & 0x7f800000u) == 0x7f800000u;
  {% if staged %}
  if thread == 0u { atomicStore(&overflowed, 0u); }
  workgroupBarrier();
  if suspect { atomicStore(&overflowed, 1u); }
  workgroupBarrier();
  if thread == 0u { any_overflowed = atomicLoad(&overflowed); }
  if workgroupUniformLoad(&any_overflowed) == 1u { march(taps, places, strip, true); }
  {% else %}
  if suspect { march(taps, places, strip, true); }
  {% endif %}
{% endif %}
}
