{# An item is its position in the row, and then its key, the low word first. No two are equal. #}
{% include "common/prelude.wgsl" %}
alias Item = {% if wide %}vec4u{% else %}vec2u{% endif %};

fn precedes(a: Item, b: Item) -> bool {
{% if wide %}
  return select(i32(a.z) < i32(b.z), select(a.y < b.y, a.x < b.x, a.y == b.y), a.z == b.z);
{% else %}
  return select(i32(a.y) < i32(b.y), a.x < b.x, a.y == b.y);
{% endif %}
}

fn store(row: u32, run: u32, rank: u32, item: Item) {
  if rank < p_output_kept() {
    output[p_output() + (row * p_output_count() + run) * p_output_kept() + rank] = item{% if last %}.x{% endif %};
  }
}
