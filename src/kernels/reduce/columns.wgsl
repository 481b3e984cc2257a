{# The folded axes are the outer ones. An invocation owns a chunk of neighbouring columns and walks down them, in
   turns with the others of its team. #}
{% include "reduce/fold.wgsl" %}

{# The states of other folds are too large for all lanes to pass through workgroup memory at once. #}
{% set at_once = family == "plain" and input.size == 4 %}
{% if at_once %}
var<workgroup> lanes_passed: array<array<State, WORKGROUP_SIZE>, LANES>;
{% endif %}

fn reduce(workgroup: u32, thread: u32, subgroup_size: u32) {
  let across = 1u << p_across_bits();
  let step = WORKGROUP_SIZE >> p_across_bits();
  let segment = over_tiles(workgroup);
  let column = ((workgroup - segment * p_tiles()) * across + (thread & (across - 1u))) * LANES;
  let begin = segment * p_segment_length();
  let end = select(0u, min(begin + p_segment_length(), p_length()), column < p_columns());
{% for l in range(input.lanes) %}
  var state{{ l }} = empty();
{% endfor %}
  for (var row = begin + (thread >> p_across_bits()); row < end; row += {{ unroll }}u * step) {
{% for u in range(unroll) %}
    let row{{ u }} = row + {{ u }}u * step;
    let x{{ u }} = elements(select(row, row{{ u }}, row{{ u }} < end) * p_columns() + column);
{% endfor %}
{% for u in range(unroll) %}
    if row{{ u }} < end {
  {% for l in range(input.lanes) %}
      state{{ l }} = take(state{{ l }}, x{{ u }}[{{ l }}], row{{ u }});
  {% endfor %}
    }
{% endfor %}
  }
{% if at_once %}
  for (var half = WORKGROUP_SIZE / 2u; half >= across; half /= 2u) {
    if (thread >= half) & (thread < 2u * half) {
  {% for l in range(input.lanes) %}
      lanes_passed[{{ l }}][thread] = state{{ l }};
  {% endfor %}
    }
    workgroupBarrier();
    if thread < half {
  {% for l in range(input.lanes) %}
      state{{ l }} = merge(state{{ l }}, lanes_passed[{{ l }}][thread + half]);
  {% endfor %}
    }
  }
{% else %}
  if step > 1u {
{% for l in range(input.lanes) %}
    state{{ l }} = merge_team(state{{ l }}, thread, across, WORKGROUP_SIZE, subgroup_size);
    workgroupBarrier();
{% endfor %}
  }
{% endif %}
  if thread >= across || column >= p_columns() { return; }
{% for l in range(input.lanes) %}
  let result{{ l }} = result(state{{ l }});
{% endfor %}
  let results = Results({% for l in range(input.lanes) %}result{{ l }}{% if result_size == 8 %}.x, result{{ l }}.y{% endif %}, {% endfor %});
  let index = segment * p_columns() + column;
  store_chunk(p_output() + index * {{ epilogue.map.size }}u, p_columns() - column, finish(index, results));
}
