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
const OWNERS = DOWN * ACROSS;
const TERMS = {{ terms }}u;
const LINES = {{ lines }}u;
const PITCH = {{ pitch }}u;
// By slice or point, by buffer, by term, and then the groups of `a` and of `b`. WGSL has each index clamped, which
// costs two instructions a load unless only constant ones differ from load to load.
var<workgroup> staged: array<array<array<array<Four, PITCH>, LINES>, {{ buffers }}>, {{ slices * points }}>;
var<private> sums: array<Sums, {{ sum_count }}>;

{% for n in ["a", "b"] %}
fn {{ n }}_put(buffer: u32, point: u32, term: u32, group: u32, four: Four) {
  staged[{% if slices > 1 %}term / TERMS{% else %}point{% endif %}][buffer][term{% if slices > 1 %} % TERMS{% endif %}][group{% if n == "b" %} + {{ a_factor.groups }}u{% endif %}] = four;
}

{% endfor %}
{% if slices * points > 1 %}
// Where vector `s` of an owner's sums waits for the other slices.
fn traded_at(s: u32, owner: u32) -> vec3u {
  let line = (s * OWNERS + owner) / PITCH;
  return vec3u(line / LINES, line % LINES, s * OWNERS + owner - line * PITCH);
}

fn trade(slice: u32, at: vec3u, four: Sums) { staged[slice][at.x][at.y][at.z] = four; }
fn traded(slice: u32, at: vec3u) -> Sums { return staged[slice][at.x][at.y][at.z]; }
{% endif %}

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

fn add_term(slice: u32, buffer: u32, term: u32, x: u32, y: u32) {
{% for i in range(row_groups) %}
  let a{{ i }} = staged[slice][buffer][term][y + {{ i }}u * DOWN];
{% endfor %}
{% for j in range(column_groups) %}
  let b{{ j }} = staged[slice][buffer][term][{{ a_factor.groups }}u + x + {{ j }}u * ACROSS];
{% endfor %}
{% for i in range(block_rows) %}
  {% for j in range(column_groups) %}
    {% if halves %}
      {% for l in range(4) %}
        {% set s = 4 * (i * column_groups + j) + l %}
  partial[{{ s }}] = fma(a{{ quotient(i, 4) }}[{{ i % 4 }}], b{{ j }}[{{ l }}], -partial[{{ s }}]);
      {% endfor %}
    {% else if whole %}
  sums[{{ i * column_groups + j }}] += a{{ quotient(i, 4) }}[{{ i % 4 }}] * b{{ j }};
    {% else %}
  sums[{{ i * column_groups + j }}] = fma(vec4f(a{{ quotient(i, 4) }}[{{ i % 4 }}]), b{{ j }}, sums[{{ i * column_groups + j }}]);
    {% endif %}
  {% endfor %}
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
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  if workgroup_number(id) >= p_workgroups() { return; }
  let tile = tile_of(workgroup_number(id));  // its first column and row, its split and its batch
  let slice = {% if slices * points > 1 %}thread / OWNERS{% else %}0u{% endif %};
{% if across % 8 == 0 and down % 4 == 0 %}
  // 32 neighbours cover 8 blocks by 4, and each 4 of them 2 by 2, which workgroup memory serves in the fewest turns.
  let x = thread / 2u % 8u + thread / 32u % (ACROSS / 8u) * 8u;
  let y = thread % 2u + thread / 16u % 2u * 2u + thread / (4u * ACROSS) % (DOWN / 4u) * 4u;
{% else if down % 2 == 0 %}
  let x = thread / 2u % ACROSS;
  let y = thread % 2u + thread / (2u * ACROSS) % (DOWN / 2u) * 2u;
{% else %}
  let x = thread % ACROSS;
  let y = thread / ACROSS % DOWN;
{% endif %}
  let begin = tile.z * p_split_depth();
  let end = min(begin + p_split_depth(), p_a_terms());
  // Where neither factor has a block for every invocation, those of `b` follow those of `a`.
  let b_thread = (thread + {{ workgroup_size - a_factor.blocks % workgroup_size }}u) % WORKGROUP_SIZE;
  a_start(thread, tile.w, tile.y);
  b_start(b_thread, tile.w, tile.x);
  a_load(thread, begin);
  b_load(b_thread, begin);
  var buffer = 0u;
  a_stage(thread, buffer);
  b_stage(b_thread, buffer);
  for (var depth = begin; depth < end; depth += TILE_DEPTH) {
    // The last turn loads its own terms again. Behind a branch, drivers wait for the loads at once, to copy them.
    let next = select(depth, depth + TILE_DEPTH, depth + TILE_DEPTH < end);
    a_load(thread, next);
    b_load(b_thread, next);
    workgroupBarrier();
{% for k in range(terms) %}
    add_term(slice, buffer, {{ k }}u, x, y);
{% endfor %}
{% if buffers == 1 %}
    workgroupBarrier();
{% else %}
    buffer ^= 1u;
{% endif %}
    a_stage(thread, buffer);
    b_stage(b_thread, buffer);
{% if halves %}
    if ((depth + TILE_DEPTH) % RUN == 0u) | (next == depth) { end_run(); }
{% endif %}
  }

{% if slices > 1 %}
  {% for s in range(traded) %}
  let at{{ s }} = traded_at({{ s }}u, thread % OWNERS);
  {% endfor %}
  {% for round in range(quotient(sum_count, traded)) %}
  workgroupBarrier();
  if slice > 0u {
    {% for s in range(traded) %}
    trade(slice, at{{ s }}, sums[{{ round * traded + s }}]);
    {% endfor %}
  }
  workgroupBarrier();
  if slice == 0u {
    {% for s in range(traded) %}
    sums[{{ round * traded + s }}] += {% for other in range(slices - 1) %}{% if other > 0 %} + {% endif %}traded({{ other + 1 }}u, at{{ s }}){% endfor %};
    {% endfor %}
  }
  {% endfor %}
  if slice > 0u { return; }
{% endif %}
  let base = output_batch(tile.w) + tile.z * p_split_bytes();
{% if points > 1 %}
  store_pairs(base, tile, thread, y * ACROSS + x);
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
