{# Merges a few runs into one. Each item finds its place by counting what precedes it in the other runs. #}
{% include "sort/items.wgsl" %}

fn length_of(run: u32) -> u32 { return min(p_runs_kept(), p_sizes().y - run * p_runs_span()); }

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let index = workgroup_number(id) * WORKGROUP_SIZE + thread;
  let row = over_runs_count(over_runs_kept(index));
  let run = over_runs_kept(index) - row * p_runs_count();
  var rank = index - over_runs_kept(index) * p_runs_kept();
  if (row >= p_sizes().x) | (rank >= length_of(run)) { return; }
  let item = runs[p_runs() + index];
  let first = over_fan(run) * p_fan();
  for (var other = first; (other < min(first + p_fan(), p_runs_count())) & (rank < p_output_kept()); other++) {
    let start = p_runs() + (row * p_runs_count() + other) * p_runs_kept();
    var low = 0u;
    var high = select(length_of(other), 0u, other == run);
    while low < high {
      let middle = (low + high) / 2u;
      if precedes(runs[start + middle], item) { low = middle + 1u; } else { high = middle; }
    }
    rank += low;
  }
  store(row, over_fan(run), rank, item);
}
