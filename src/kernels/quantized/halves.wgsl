{# In place of both factors of matmul/tiled.wgsl, for float16 rows whose product may be summed in float16. A term is
   a pair of neighbouring elements, which many GPUs multiply and add in one instruction. Each partial sum joins its
   float32 total after RUN terms. #}
{% include "quantized/matrix.wgsl" %}
{% set pairs = quotient(16, bits) %}
const RUN = 128u;
const A_PITCH = {{ a_factor.groups + 1 }}u;
const B_PITCH = {{ b_factor.groups + 1 }}u;
var<private> a_first: u32;
var<private> a_loaded: array<vec4u, {{ 4 * a_factor.turns }}>;
var<private> b_first: u32;
var<private> b_loaded: array<Piece, {{ 4 * b_factor.turns }}>;
var<private> partial: array<vec2h, {{ 4 * sum_count }}>;

// Drivers drop the way through float32.
fn pair_of(word: u32) -> vec2h { return vec2h(unpack2x16float(word)); }

fn a_member(group: u32, l: u32) -> u32 { return 4u * group + l; }
fn a_start(thread: u32, batch: u32, first: u32) { a_first = first; }
// An invocation takes four terms of four rows: their group, and their depth in the tile.
fn a_block(number: u32) -> vec2u { return vec2u(number / (TILE_DEPTH / 4u) % {{ a_factor.groups }}u, number % (TILE_DEPTH / 4u) * 4u); }

fn a_load(thread: u32, depth: u32) {
{% for t in range(a_factor.turns) %}
  if thread + {{ t }}u * WORKGROUP_SIZE >= {{ a_factor.blocks }}u { return; }
  let block{{ t }} = a_block(thread + {{ t }}u * WORKGROUP_SIZE);
  {% for l in range(4) %}
  a_loaded[{{ 4 * t + l }}] = vec4u();
  if depth + block{{ t }}.y < p_a_terms() {
    a_loaded[{{ 4 * t + l }}] = a[p_a() + (min(a_first + a_member(block{{ t }}.x, {{ l }}u), p_a_lines() - 1u) * p_a_terms() + depth + block{{ t }}.y) / 4u];
  }
  {% endfor %}
{% endfor %}
}

fn a_stage(thread: u32, base: u32) {
{% for t in range(a_factor.turns) %}
  if thread + {{ t }}u * WORKGROUP_SIZE >= {{ a_factor.blocks }}u { return; }
  let block{{ t }} = a_block(thread + {{ t }}u * WORKGROUP_SIZE);
  {% for k in range(4) %}
  staged[base + (block{{ t }}.y + {{ k }}u) * A_PITCH + block{{ t }}.x] = Four({% for l in range(4) %}pair_of(a_loaded[{{ 4 * t + l }}][{{ k }}]), {% endfor %});
  {% endfor %}
{% endfor %}
}

fn b_member(group: u32, l: u32) -> u32 {
  return {% if b_factor.spread %}group + l * {{ b_factor.groups }}u{% else %}4u * group + l{% endif %};
}

fn b_start(thread: u32, batch: u32, first: u32) { b_first = first; }
// An invocation takes a word of levels from each of four columns.
fn b_block(number: u32) -> vec2u {
  return vec2u(number / (TILE_DEPTH / {{ pairs }}u) % {{ b_factor.groups }}u, number % (TILE_DEPTH / {{ pairs }}u) * {{ pairs }}u);
}

// Terms past the last repeat earlier ones, and meet zeros of `a`.
fn b_load(thread: u32, depth: u32) {
{% for t in range(b_factor.turns) %}
  if thread + {{ t }}u * WORKGROUP_SIZE >= {{ b_factor.blocks }}u { return; }
  let block{{ t }} = b_block(thread + {{ t }}u * WORKGROUP_SIZE);
  {% for l in range(4) %}
  b_loaded[{{ 4 * t + l }}] = load_piece(min(b_first + b_member(block{{ t }}.x, {{ l }}u), p_b_lines() - 1u), min((depth + block{{ t }}.y) / {{ pairs }}u, p_levels().y - 1u));
  {% endfor %}
{% endfor %}
}

// The levels are masked into the mantissas of 1024, whose last place is 1.
fn b_term(piece: Piece, k: u32) -> vec2h {
  let two = (piece.words >> (2u * k * BITS)) & ((1u << (2u * BITS)) - 1u);
  let raised = pair_of(((two | (two << (16u - BITS))) & (MASK * 0x10001u)) | (0x64006400u + opaque_zero()));
  return (raised - pair_of(zero_level(piece) * 0x10001u + 0x64006400u + opaque_zero())) * f16(scales_value(piece.scale));
}

fn b_stage(thread: u32, base: u32) {
{% for t in range(b_factor.turns) %}
  if thread + {{ t }}u * WORKGROUP_SIZE >= {{ b_factor.blocks }}u { return; }
  let block{{ t }} = b_block(thread + {{ t }}u * WORKGROUP_SIZE);
  {% for k in range(pairs) %}
  staged[base + (block{{ t }}.y + {{ k }}u) * B_PITCH + block{{ t }}.x] = Four({% for l in range(4) %}b_term(b_loaded[{{ 4 * t + l }}], {{ k }}u), {% endfor %});
  {% endfor %}
{% endfor %}
}

fn end_run() {
{% for s in range(4 * sum_count) %}
  sums[{{ quotient(s, 4) }}][{{ s % 4 }}] += f32(partial[{{ s }}].x) + f32(partial[{{ s }}].y);
  partial[{{ s }}] = vec2h();
{% endfor %}
}
