{# A workgroup computes one tile of a product. It stages TILE_DEPTH terms of both factors at a time, and each
   invocation keeps a block of the sums in registers. A block is not contiguous: it is groups of 4 by 4 that lie a
   whole round of invocations apart, so that neighbours read neighbouring vectors. #}
{% if halves %}
enable f16;
{% endif %}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% include "epilogue/epilogue.wgsl" %}
{% set row_groups = quotient(block_rows, 4) %}
{% set column_groups = quotient(block_columns, 4) %}
{% set terms = quotient(tile_depth, slices) %}
{% set sum_count = block_rows * column_groups %}

const TILE_DEPTH = {{ tile_depth }}u;
const DOWN = {{ down }}u;
const ACROSS = {{ across }}u;
alias Sums = {% if whole %}vec4i{% else %}vec4f{% endif %};
alias Four = {% if halves %}mat4x2h{% else %}Sums{% endif %};
var<workgroup> staged: array<Four, {{ vectors }}>;
var<private> sums: array<Sums, {{ sum_count }}>;

{% if halves %}
{% include "quantized/halves.wgsl" %}
{% else %}
{% set f = a_factor %}
{% include "matmul/factor.wgsl" %}
{% set f = b_factor %}
{% if quantized %}
{% include "quantized/factor.wgsl" %}
{% else %}
{% include "matmul/factor.wgsl" %}
{% endif %}
{% endif %}
const B_START = {{ points }}u * TILE_DEPTH * A_PITCH;
const BUFFER = {{ points }}u * TILE_DEPTH * (A_PITCH + B_PITCH);

fn add_term(a_at: u32, b_at: u32) {
{% for i in range(row_groups) %}
  let a{{ i }} = staged[a_at + {{ i }}u * DOWN];
{% endfor %}
{% for j in range(column_groups) %}
  let b{{ j }} = staged[b_at + {{ j }}u * ACROSS];
{% endfor %}
{% for i in range(block_rows) %}
  {% for j in range(column_groups) %}
    {% if halves %}
      {% for l in range(4) %}
        {% set s = 4 * (i * column_groups + j) + l %}
  partial[{{ s }}] = fma(a{{ quotient(i, 4) }}[{{ i % 4 }}], b{{ j }}[{{ l }}], partial[{{ s }}]);
      {% endfor %}
    {% else if whole %}
  sums[{{ i * column_groups + j }}] += a{{ quotient(i, 4) }}[{{ i % 4 }}] * b{{ j }};
    {% else %}
  sums[{{ i * column_groups + j }}] = fma(vec4f(a{{ quotient(i, 4) }}[{{ i % 4 }}]), b{{ j }}, sums[{{ i * column_groups + j }}]);
    {% endif %}
  {% endfor %}
{% endfor %}
}

fn add_terms(a_at: u32, b_at: u32) {
{% for k in range(terms) %}
  add_term(a_at + {{ k }}u * A_PITCH, b_at + {{ k }}u * B_PITCH);
{% endfor %}
}

{% if points > 1 %}
{% include "matmul/winograd.wgsl" %}
{% else %}
// Stores a row's sums for one group of columns. Past an edge it finishes the last results again, so that the
// epilogue's loads need not wait for a branch.
fn store(base: u32, tile: vec4u, row: u32, group: u32, four: Sums) {
  let bits = bitcast<vec4u>(four);
  let line = base + output_row(row);
{% set lanes = epilogue.map.lanes %}
{% for l in range(quotient(4, lanes)) %}
  {
    let at = vec3u(tile.x + b_member(group, {{ l }}u), row, tile.w);
    let held = vec3u(min(at.xy, vec2u(p_b_lines() - {{ lanes }}u, p_a_lines() - 1u)), at.z);
    let words = finish_at(held, Results({% if lanes == 4 %}bits.x, bits.y, bits.z, bits.w{% else %}bits[{{ l }}]{% endif %}));
    if all(at == held) { store_chunk(line + output_column(at.x), {{ lanes }}u, words); }
  }
{% endfor %}
}
{% endif %}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) invocation: u32) {
  if workgroup_number(id) >= p_workgroups() { return; }
  // The remainder tells the compiler a range, with which it drops the checks of the staging's bounds.
  let thread = invocation % WORKGROUP_SIZE;
  let tile = tile_of(workgroup_number(id));  // its first column and row, its split and its batch
  let slice = thread / (DOWN * ACROSS);
{% if across > 8 and across % 8 == 0 and down % 4 == 0 %}
  // 32 neighbours cover 8 blocks by 4, which reads the fewest vectors.
  let x = thread % 8u + thread / 32u % (ACROSS / 8u) * 8u;
  let y = thread / 8u % 4u + thread / (4u * ACROSS) % (DOWN / 4u) * 4u;
{% else %}
  let x = thread % ACROSS;
  let y = thread / ACROSS % DOWN;
{% endif %}
  let a_at = slice * {{ terms }}u * A_PITCH + y;
  let b_at = B_START + slice * {{ terms }}u * B_PITCH + x;
  let begin = tile.z * p_split_depth();
  let end = min(begin + p_split_depth(), p_a_terms());
  // Where neither factor has a block for every invocation, those of `b` follow those of `a`.
  let b_thread = (thread + {{ workgroup_size - a_factor.blocks % workgroup_size }}u) % WORKGROUP_SIZE;
  a_start(thread, tile.w, tile.y);
  b_start(b_thread, tile.w, tile.x);
  a_load(thread, begin);
  b_load(b_thread, begin);
  for (var depth = begin; depth < end; depth += TILE_DEPTH) {
    let base = depth / TILE_DEPTH % {{ buffers }}u * BUFFER;
    a_stage(thread, base);
    b_stage(b_thread, base + B_START);
    workgroupBarrier();
    if depth + TILE_DEPTH < end {
      a_load(thread, depth + TILE_DEPTH);
      b_load(b_thread, depth + TILE_DEPTH);
    }
    add_terms(base + a_at, base + b_at);
{% if halves %}
    if ((depth + TILE_DEPTH) % RUN == 0u) | (depth + TILE_DEPTH >= end) { end_run(); }
{% endif %}
{% if buffers == 1 %}
    workgroupBarrier();
{% endif %}
  }

{% if slices > 1 %}
  {% if buffers > 1 %}
  workgroupBarrier();
  {% endif %}
  const OTHERS = WORKGROUP_SIZE - DOWN * ACROSS;
  if slice > 0u {
  {% for s in range(sum_count) %}
    staged[{{ s }}u * OTHERS + thread - DOWN * ACROSS] = sums[{{ s }}];
  {% endfor %}
  }
  workgroupBarrier();
  if slice > 0u { return; }
  {% for other in range(slices - 1) %}
    {% for s in range(sum_count) %}
  sums[{{ s }}] += staged[{{ s }}u * OTHERS + {{ other }}u * DOWN * ACROSS + thread];
    {% endfor %}
  {% endfor %}
{% endif %}
  let base = output_batch(tile.w) + tile.z * p_split_bytes();
{% if points > 1 %}
  store_pairs(base, tile, thread, (slice * DOWN + y) * ACROSS + x);
{% else if loops_stores %}
  // A row at a time. The others move up, since indexing the sums would take them out of the registers.
  for (var i = 0u; i < {{ block_rows }}u + opaque_zero(); i++) {
  {% for j in range(column_groups) %}
    store(base, tile, tile.y + a_member(y + i / 4u * DOWN, i % 4u), x + {{ j }}u * ACROSS, sums[{{ j }}]);
  {% endfor %}
  {% for s in range(sum_count - column_groups) %}
    sums[{{ s }}] = sums[{{ s + column_groups }}];
  {% endfor %}
  }
{% else %}
{% for i in range(block_rows) %}
  {% for j in range(column_groups) %}
  store(base, tile, tile.y + a_member(y + {{ quotient(i, 4) }}u * DOWN, {{ i % 4 }}u), x + {{ j }}u * ACROSS, sums[{{ i * column_groups + j }}]);
  {% endfor %}
{% endfor %}
{% endif %}
}
