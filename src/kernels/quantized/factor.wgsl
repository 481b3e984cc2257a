{# In place of matmul/factor.wgsl for `b`: an invocation turns four terms of four columns into float32. #}
{% include "quantized/matrix.wgsl" %}
var<private> b_first: u32;
var<private> b_loaded: array<Piece, {{ 4 * f.turns }}>;
var<private> b_depth: u32;

fn b_member(group: u32, l: u32) -> u32 {
  return {% if f.spread %}group + l * {{ f.groups }}u{% else %}4u * group + l{% endif %};
}

// A block's group of columns and its depth in the tile.
fn b_block(number: u32) -> vec2u {
  return vec2u(number / (TILE_DEPTH / 4u) % {{ f.groups }}u, number % (TILE_DEPTH / 4u) * 4u);
}

fn b_start(thread: u32, batch: u32, first: u32) { b_first = first; }

// Terms past the last repeat earlier ones, and meet zeros of `a`.
fn b_load(thread: u32, depth: u32) {
  b_depth = depth;
{% for t in range(f.turns) %}
  let block{{ t }} = b_block(thread + {{ t }}u * WORKGROUP_SIZE);
  {% for l in range(4) %}
  b_loaded[{{ 4 * t + l }}] = load_piece(min(b_first + b_member(block{{ t }}.x, {{ l }}u), p_b_lines() - 1u), min((depth + block{{ t }}.y) / PIECE, p_levels().y - 1u));
  {% endfor %}
{% endfor %}
}

fn b_term(piece: Piece, depth: u32, k: u32) -> f32 {
  return centered(piece, piece.words >> (depth % PIECE * BITS), k) * scales_value(piece.scale);
}

fn b_stage(thread: u32, buffer: u32) {
{% for t in range(f.turns) %}
  {% if f.blocks < (t + 1) * workgroup_size %}
  if thread >= {{ f.blocks - t * workgroup_size }}u { return; }
  {% endif %}
  let block{{ t }} = b_block(thread + {{ t }}u * WORKGROUP_SIZE);
  {% for k in range(4) %}
  b_put(buffer, 0u, block{{ t }}.y + {{ k }}u, block{{ t }}.x, vec4f({% for l in range(4) %}b_term(b_loaded[{{ 4 * t + l }}], b_depth + block{{ t }}.y, {{ k }}u), {% endfor %}));
  {% endfor %}
{% endfor %}
}
