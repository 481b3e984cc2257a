{# The end of the tiled kernel with Winograd's F(2, 3). Each of the four slices has summed one point's products. They
   trade their sums through the workgroup's memory, a few at a time, and make two results of each four. #}
{% set lanes = epilogue.map.lanes %}

// `at` is a pair's column, row and batch.
fn store_pair(base: u32, at: vec3u, first: Results, second: Results) {
{% set image = at(["y", "x"], image_side) %}
  let inside = all(at.xy < vec2u(p_b_lines(), p_a_lines()));
  // The first result's line among all, its place along the paired axis, and its address.
  let pair = pair_of(at.{{ image }}) + vec3u(0u, 0u, base + {% if image == "y" %}output_column(at.x){% else %}output_row(at.y){% endif %});
{% for result in ["first", "second"] %}
  {
    let own = pair + {{ loop.index }}u * p_pair_step();
    var held = vec3u(min(at.xy, vec2u(p_b_lines() - {{ lanes }}u, p_a_lines() - 1u)), at.z);
    held.{{ image }} = min(own.x, p_pair_extents().x - 1u);
    let words = finish_at(held, {{ result }});
    if inside & (own.y < p_pair_extents().y) { store_chunk(own.z, {{ lanes }}u, words); }
  }
{% endfor %}
}

fn store_pairs(base: u32, tile: vec4u, thread: u32, place: u32) {
  for (var done = 0u; done < {{ sum_count }}u; done += {{ traded }}u) {
    workgroupBarrier();
{% for s in range(traded) %}
    trade(thread / OWNERS, traded_at({{ s }}u, place), sums[{{ s }}]);
{% endfor %}
{% for s in range(sum_count - traded) %}
    sums[{{ s }}] = sums[{{ s + traded }}];
{% endfor %}
    workgroupBarrier();
    let owner = thread % OWNERS;
{% for turn in range(quotient(traded, 4)) %}
    {
      let s = {{ 4 * turn }}u + thread / OWNERS;
      let m = array({% for p in range(4) %}traded({{ p }}u, traded_at(s, owner)), {% endfor %});
      let first = bitcast<vec4u>(m[0] + m[1] + m[2]);
      let second = bitcast<vec4u>(m[1] - m[2] - m[3]);
      let i = (done + s) / {{ column_groups }}u;
      let row = tile.y + a_member(owner / ACROSS + i / 4u * DOWN, i % 4u);
      let group = owner % ACROSS + s % {{ column_groups }}u * ACROSS;
  {% for l in range(quotient(4, lanes)) %}
      store_pair(base, vec3u(tile.x + b_member(group, {{ l }}u), row, tile.w), {% for result in ["first", "second"] %}Results({% for w in range(lanes) %}{{ result }}[{{ l + w }}], {% endfor %}), {% endfor %});
  {% endfor %}
    }
{% endfor %}
  }
}
