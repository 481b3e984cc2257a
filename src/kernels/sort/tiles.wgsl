{# A workgroup sorts the runs of one tile with a bitonic network. Short rows share a tile. #}
{% include "sort/items.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% set map = keys %}
{% include "map/function.wgsl" %}

const TILE = {{ tile }}u;
var<workgroup> items: array<Item, TILE>;

// The row of a tile's item, its run in that row, and its place in the run.
fn place_of(tile: u32, i: u32) -> vec3u {
  let bits = countTrailingZeros(p_output_span());
  let run = (tile * TILE + i) >> bits;
  let row = over_output_count(run);
  return vec3u(row, run - row * p_output_count(), i & (p_output_span() - 1u));
}

// Orders each item whose bit `step` is clear with the one that differs from it in the bits `flipped`.
fn exchange(thread: u32, step: u32, flipped: u32) {
  workgroupBarrier();
  for (var pair = thread; pair < TILE / 2u; pair += WORKGROUP_SIZE) {
    let low = 2u * pair - (pair & (step - 1u));
    let a = items[low];
    let b = items[low ^ flipped];
    if precedes(b, a) {
      items[low] = b;
      items[low ^ flipped] = a;
    }
  }
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let tile = workgroup_number(id);
  if tile >= p_workgroups() { return; }
  for (var i = thread; i < TILE; i += WORKGROUP_SIZE) {
    let at = place_of(tile, i);
    let position = at.y * p_output_span() + at.z;
    // What fills up a run comes after every real item.
    var words = array({% if wide %}0xffffffffu, {% endif %}0x7fffffffu);
    if (at.x < p_sizes().x) & (position < p_sizes().y) { words = key(at.x * p_sizes().y + position); }
    items[i] = Item(position, words[0]{% if wide %}, words[1], 0u{% endif %});
  }
  for (var half = 1u; half < p_output_span(); half *= 2u) {
    exchange(thread, half, 2u * half - 1u);
    for (var step = half / 2u; step > 0u; step /= 2u) { exchange(thread, step, step); }
  }
  workgroupBarrier();
  for (var i = thread; i < TILE; i += WORKGROUP_SIZE) {
    let at = place_of(tile, i);
    if at.x < p_sizes().x { store(at.x, at.y, at.z, items[i]); }
  }
}
