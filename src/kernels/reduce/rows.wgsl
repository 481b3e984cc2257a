{# A team of invocations folds each row, or each segment of a long one. It reads aligned chunks of the flat input
   whatever the row's length, and leaves out the lanes that belong to other rows. To normalise, the workgroup then
   reads its rows again, from the cache. #}
{% include "reduce/fold.wgsl" %}

var<workgroup> row_results: array<Result, WORKGROUP_SIZE>;

fn fold_row(row: u32, member: u32) -> State {
  let whole_row = over_segments(row);
  let start = whole_row * p_length();
  let begin = start + (row - whole_row * p_segments()) * p_segment_length();
  let end = min(begin + p_segment_length(), start + p_length());
  let step = LANES << p_team_bits();
  var state = empty();
  for (var index = (begin & ~(LANES - 1u)) + member * LANES; index < end; index += {{ unroll }}u * step) {
{% for u in range(unroll) %}
    let index{{ u }} = index + {{ u }}u * step;
    let x{{ u }} = elements(select(index, index{{ u }}, index{{ u }} < end));
{% endfor %}
{% for u in range(unroll) %}
    if index{{ u }} < end {
      let mask = {% if ragged %}lanes_between(vec2i(vec2u(begin, end) - index{{ u }})) & {% endif %}((1u << LANES) - 1u);
      state = take_chunk(state, x{{ u }}, mask, index{{ u }} - start);
    }
{% endfor %}
  }
  return state;
}

fn reduce(workgroup: u32, thread: u32, subgroup_size: u32) {
  let team = 1u << p_team_bits();
  let first_row = workgroup * (WORKGROUP_SIZE >> p_team_bits());
  let rows = min(WORKGROUP_SIZE >> p_team_bits(), p_rows() - first_row);
  let own_row = thread >> p_team_bits();
  let member = thread & (team - 1u);
  var state = empty();
  if own_row < rows { state = fold_row(first_row + own_row, member); }
  state = merge_team(state, thread, 1u, team, subgroup_size);
  if member == 0u { row_results[own_row] = result(state); }
  workgroupBarrier();

{% if normalizes %}
  let count = rows * p_length();
  for (var at = thread * LANES; at < count; at += {{ unroll }}u * WORKGROUP_SIZE * LANES) {
  {% for u in range(unroll) %}
    let at{{ u }} = at + {{ u }}u * WORKGROUP_SIZE * LANES;
    let words{{ u }} = normalize_chunk(first_row * p_length(), select(at, at{{ u }}, at{{ u }} < count));
  {% endfor %}
  {% for u in range(unroll) %}
    if at{{ u }} < count {
      let address = p_output() + (first_row * p_length() + at{{ u }}) * {{ epilogue.map.size }}u;
      store_chunk(address, {% if ragged %}count - at{{ u }}{% else %}LANES{% endif %}, words{{ u }});
    }
  {% endfor %}
  }
}

fn normalize_chunk(start: u32, at: u32) -> Finished {
  let x = elements(start + at);
  let row = over_row_length(at);
  let own = bitcast<vec2f>(row_results[row]);
  {% if ragged %}
  let left = (row + 1u) * p_length() - at;
  let next = bitcast<vec2f>(row_results[min(row + 1u, WORKGROUP_SIZE - 1u)]);
  {% endif %}
  return finish(start + at, Results(
  {% for l in range(input.lanes) %}
    bitcast<u32>(normalized(bitcast<f32>(x[{{ l }}]), {% if ragged %}select(next, own, {{ l }}u < left){% else %}own{% endif %})),
  {% endfor %}
  ));
}
{% else %}
  let at = thread * {{ epilogue.map.lanes }}u;
  if at < rows {
    let results = Results(
  {% for l in range(epilogue.map.lanes) %}
      row_results[at + {{ l }}u]{% if result_size == 8 %}.x, row_results[at + {{ l }}u].y{% endif %},
  {% endfor %}
    );
    store_chunk(p_output() + (first_row + at) * {{ epilogue.map.size }}u, rows - at, finish(first_row + at, results));
  }
}
{% endif %}
