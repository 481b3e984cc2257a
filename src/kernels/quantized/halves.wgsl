{# In place of both factors of matmul/tiled.wgsl, for float16 rows whose product may be summed in float16. A term is
   a pair of neighbouring elements, which many GPUs multiply and add in one instruction. Each partial sum joins its
   float32 total after RUN terms. Each step negates the partial sum, and every other term of `b` is negated to match.
   That costs nothing, and NVIDIA's compiler would split a plain sum in two, with twice the registers. #}
{% include "quantized/matrix.wgsl" %}
{% set pairs = quotient(16, bits) %}
const RUN = 128u;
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
  {% if a_factor.blocks < (t + 1) * workgroup_size %}
  if thread >= {{ a_factor.blocks - t * workgroup_size }}u { return; }
  {% endif %}
  let block{{ t }} = a_block(thread + {{ t }}u * WORKGROUP_SIZE);
  {% for l in range(4) %}
  a_loaded[{{ 4 * t + l }}] = vec4u();
  if (p_a_terms() % TILE_DEPTH == 0u) | (depth + block{{ t }}.y < p_a_terms()) {
    a_loaded[{{ 4 * t + l }}] = a[p_a() + min(a_first + a_member(block{{ t }}.x, {{ l }}u), p_a_lines() - 1u) * (p_a_terms() / 4u) + (depth + block{{ t }}.y) / 4u];
  }
  {% endfor %}
{% endfor %}
}

fn a_stage(thread: u32, buffer: u32) {
{% for t in range(a_factor.turns) %}
  {% if a_factor.blocks < (t + 1) * workgroup_size %}
  if thread >= {{ a_factor.blocks - t * workgroup_size }}u { return; }
  {% endif %}
  let block{{ t }} = a_block(thread + {{ t }}u * WORKGROUP_SIZE);
  {% for k in range(4) %}
  a_put(buffer, 0u, block{{ t }}.y + {{ k }}u, block{{ t }}.x, Four({% for l in range(4) %}pair_of(a_loaded[{{ 4 * t + l }}][{{ k }}]), {% endfor %}));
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
  {% if b_factor.blocks < (t + 1) * workgroup_size %}
  if thread >= {{ b_factor.blocks - t * workgroup_size }}u { return; }
  {% endif %}
  let block{{ t }} = b_block(thread + {{ t }}u * WORKGROUP_SIZE);
  {% for l in range(4) %}
  b_loaded[{{ 4 * t + l }}] = load_piece(min(b_first + b_member(block{{ t }}.x, {{ l }}u), p_b_lines() - 1u), min((depth + block{{ t }}.y) / {{ pairs }}u, p_levels().y - 1u));
  {% endfor %}
{% endfor %}
}

// The levels are masked into the mantissas of 1024, whose last place is 1.
fn b_term(piece: Piece, k: u32) -> vec2h {
  // Half of the word, and above it the same from its second level on.
  let word = piece.words;
  let twice = select(blend(word, word << (16u - BITS), 0xffff0000u), blend(word >> 16u, word >> BITS, 0xffff0000u), k * BITS >= 8u);
  let raised = pair_of(((twice >> (2u * k * BITS % 16u)) & (MASK * 0x10001u)) | (0x64006400u + opaque_zero()));
  let scale = f16(scales_value(piece.scale));
  return (raised - pair_of(zero_level(piece) * 0x10001u + 0x64006400u + opaque_zero())) * select(-scale, scale, k % 2u == 1u);
}

fn b_stage(thread: u32, buffer: u32) {
{% for t in range(b_factor.turns) %}
  {% if b_factor.blocks < (t + 1) * workgroup_size %}
  if thread >= {{ b_factor.blocks - t * workgroup_size }}u { return; }
  {% endif %}
  let block{{ t }} = b_block(thread + {{ t }}u * WORKGROUP_SIZE);
  {% for k in range(pairs) %}
  b_put(buffer, 0u, block{{ t }}.y + {{ k }}u, block{{ t }}.x, Four({% for l in range(4) %}b_term(b_loaded[{{ 4 * t + l }}], {{ k }}u), {% endfor %}));
  {% endfor %}
{% endfor %}
}

fn end_run() {
{% for s in range(4 * sum_count) %}
  sums[{{ quotient(s, 4) }}][{{ s % 4 }}] += f32(partial[{{ s }}].x) + f32(partial[{{ s }}].y);
  partial[{{ s }}] = vec2h();
{% endfor %}
}
