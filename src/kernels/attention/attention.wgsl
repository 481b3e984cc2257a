{# A workgroup takes a tile of queries through the keys a tile at a time. The scores stay in
   registers. Each row keeps the greatest score so far, and its sums are scaled down whenever that grows. The weights
   pass through workgroup memory, since the invocation that makes one is not the only one that needs it. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% set map = scores.map %}
{% include "map/function.wgsl" %}
{% include "epilogue/epilogue.wgsl" %}
{% set query_factor = factors.0 %}
{% set key_factor = factors.1 %}
{% set value_factor = factors.2 %}
{% set row_groups = quotient(block_rows, 4) %}
{% set key_groups = quotient(key_factor.groups, across) %}
{% set column_groups = quotient(value_factor.groups, across) %}
{% set lanes = epilogue.map.lanes %}

const TILE_DEPTH = {{ tile_depth }}u;
const ACROSS = {{ across }}u;
const DOWN = WORKGROUP_SIZE / ACROSS;
const KEY_GROUPS = {{ key_factor.groups }}u;
alias Four = vec4f;
var<workgroup> staged: array<vec4f, {{ vectors }}>;
// Four queries to a vector.
var<private> scores: array<vec4f, {{ 4 * key_groups * row_groups }}>;
var<private> sums: array<vec4f, {{ 4 * column_groups * row_groups }}>;
var<private> greatest: array<vec4f, {{ row_groups }}>;
var<private> totals: array<vec4f, {{ row_groups }}>;

{% for f in factors %}
{% include "matmul/factor.wgsl" %}
{% endfor %}
// The weights come first.
const SHARED = 4u * KEY_GROUPS * QUERY_PITCH;
const BUFFER = SHARED + {{ query_factor.groups }}u * ACROSS;
const QUERIES = BUFFER + TILE_DEPTH * KEY_PITCH;

{% for target in ["scores", "sums"] %}
  {% set groups = quotient(at(at(factors, loop.index1), "groups"), across) %}
fn add_to_{{ target }}(a_at: u32, b_at: u32) {
  {% for i in range(row_groups) %}
  let a{{ i }} = staged[a_at + {{ i }}u * DOWN];
  {% endfor %}
  {% for j in range(groups) %}
  let b{{ j }} = staged[b_at + {{ j }}u * ACROSS];
    {% for s in range(4 * row_groups) %}
  {{ target }}[{{ 4 * row_groups * j + s }}] = fma(a{{ s % row_groups }}, vec4f(b{{ j }}[{{ quotient(s, row_groups) }}]), {{ target }}[{{ 4 * row_groups * j + s }}]);
    {% endfor %}
  {% endfor %}
}

{% endfor %}
fn load_terms(thread: u32, depth: u32) {
  key_load(thread, depth);
  query_load(thread, depth);
}

// How many keys a query sees.
fn seen_by(row: u32) -> u32 {
  return {% if causal %}min(p_past() + row - over_period(row) * p_period() + 1u, p_key_lines()){% else %}p_key_lines(){% endif %};
}

// One query's products with four keys, through the fused map.
fn score(batch: u32, row: u32, first: u32, products: vec4f) -> vec4f {
  let at = vec3u(min(first, (p_key_lines() - 1u) & ~3u), min(row, p_query_lines() - 1u), batch);
  let bits = bitcast<vec4u>(products);
  let words = scored(0u{% for f in scores.followed %}{% if f > 0 %} + at[{{ loop.index }}] * p_scored_steps()[{{ loop.index }}]{% endif %}{% endfor %}, array(bits.x, bits.y, bits.z, bits.w));
  let hidden = first + vec4u(0u, 1u, 2u, 3u) >= vec4u(seen_by(at.y));
  return select(bitcast<vec4f>(vec4u(words[0], words[1], words[2], words[3])), vec4f(neg_f32(infinity())), hidden);
}

fn exponential(x: vec4f, shift: vec4f) -> vec4f {
  return exp2(bitcast<vec4f>(bitcast<vec4u>(x - shift) + opaque_zero()) * LOG2_E);
}

// Turns a tile's products into weights. Those of lane l of each group of keys lie together, against bank conflicts.
fn weigh(tile: vec2u, first: u32, x: u32, y: u32) {
{% for i in range(row_groups) %}
  var most{{ i }} = greatest[{{ i }}];
  {% for j in range(key_groups) %}
  {
    let row = tile.y + 4u * (y + {{ i }}u * DOWN);
    let by_query = transpose(mat4x4f({% for l in range(4) %}scores[{{ (4 * j + l) * row_groups + i }}], {% endfor %}));
    let by_key = transpose(mat4x4f({% for r in range(4) %}score(tile.x, row + {{ r }}u, first + 4u * (x + {{ j }}u * ACROSS), by_query[{{ r }}]), {% endfor %}));
    {% for l in range(4) %}
    scores[{{ (4 * j + l) * row_groups + i }}] = by_key[{{ l }}];
    most{{ i }} = max(most{{ i }}, by_key[{{ l }}]);
    {% endfor %}
  }
  {% endfor %}
  staged[SHARED + (x * {{ row_groups }}u + {{ i }}u) * DOWN + y] = most{{ i }};
{% endfor %}
  workgroupBarrier();
{% for i in range(row_groups) %}
  {% for other in range(across) %}
  most{{ i }} = max(most{{ i }}, staged[SHARED + {{ other * row_groups + i }}u * DOWN + y]);
  {% endfor %}
  let ratio{{ i }} = exponential(greatest[{{ i }}], most{{ i }});
  greatest[{{ i }}] = most{{ i }};
  totals[{{ i }}] *= ratio{{ i }};
  {% for c in range(4 * column_groups) %}
  sums[{{ c * row_groups + i }}] *= ratio{{ i }};
  {% endfor %}
  {% for k in range(4 * key_groups) %}
  let weight{{ i }}_{{ k }} = exponential(scores[{{ k * row_groups + i }}], most{{ i }});
  totals[{{ i }}] += weight{{ i }}_{{ k }};
  staged[({{ k % 4 }}u * KEY_GROUPS + x + {{ quotient(k, 4) }}u * ACROSS) * QUERY_PITCH + y + {{ i }}u * DOWN] = weight{{ i }}_{{ k }};
  scores[{{ k * row_groups + i }}] = vec4f();
  {% endfor %}
{% endfor %}
}

// Four of a row's sums, and the total of its weights.
fn store(batch: u32, row: u32, column: u32, four: vec4f, total: f32) {
  let undefined = vec4f({% if nan_to_zero %}0.0{% else %}not_a_number(){% endif %});
  let bits = bitcast<vec4u>(select(undefined, four * (1.0 / total), is_finite(total) & (total > 0.0)));
{% for l in range(quotient(4, lanes)) %}
  if (row < p_query_lines()) & (column + {{ l }}u < p_value_lines()) {
    let words = finish_at(vec3u(column + {{ l }}u, row, batch), Results({% for w in range(lanes) %}bits[{{ l + w }}], {% endfor %}));
    store_chunk(output_row(batch * p_query_lines() + row) + (column + {{ l }}u) * p_output_step(), {{ lanes }}u, words);
  }
{% endfor %}
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) invocation: u32) {
  if workgroup_number(id) >= p_workgroups() { return; }
  // The remainder tells the compiler a range, with which it drops the checks of the staging's bounds.
  let thread = invocation % WORKGROUP_SIZE;
{% if across == 16 and workgroup_size % 64 == 0 %}
  // 32 neighbours cover 8 blocks by 4, which reads the fewest vectors.
  let x = thread % 8u + thread / 32u % 2u * 8u;
  let y = thread / 8u % 4u + thread / 64u * 4u;
{% else %}
  let x = thread % ACROSS;
  let y = thread / ACROSS;
{% endif %}
  let tile = tile_of(workgroup_number(id));  // its batch and its first query
  let last = min(tile.y + {{ 4 * query_factor.groups }}u, p_query_lines()) - 1u;
{% if causal %}
  let end = seen_by(select(p_period() - 1u, last, over_period(tile.y) == over_period(last)));
{% else %}
  let end = seen_by(last);
{% endif %}
  query_start(thread, tile.x, tile.y);
  key_start(thread, tile.x, 0u);
  value_start(thread, tile.x, 0u);
  load_terms(thread, 0u);
{% for i in range(row_groups) %}
  greatest[{{ i }}] = vec4f(-0x1.fffffep127f);
{% endfor %}

  // Each step's loads are in flight while the step before is summed.
  for (var first = 0u; first < end; first += 4u * KEY_GROUPS) {
    for (var depth = 0u; depth < p_key_terms(); depth += TILE_DEPTH) {
      key_stage(thread, BUFFER);
      query_stage(thread, QUERIES);
      workgroupBarrier();
      if depth + TILE_DEPTH < p_key_terms() { load_terms(thread, depth + TILE_DEPTH); } else { value_load(thread, first); }
{% for k in range(tile_depth) %}
      add_to_scores(QUERIES + {{ k }}u * QUERY_PITCH + y, BUFFER + {{ k }}u * KEY_PITCH + x);
{% endfor %}
      workgroupBarrier();
    }
    weigh(tile, first, x, y);
    let count = min(end - first, 4u * KEY_GROUPS);
    for (var done = 0u; done < count; done += TILE_DEPTH) {
      value_stage(thread, BUFFER);
      workgroupBarrier();
      if done + TILE_DEPTH < count {
        value_load(thread, first + done + TILE_DEPTH);
      } else if first + count < end {
        key_start(thread, tile.x, first + count);
        load_terms(thread, 0u);
      }
      let weights = done / TILE_DEPTH % (4u * KEY_GROUPS / TILE_DEPTH) * (TILE_DEPTH / 4u) * QUERY_PITCH + y;
{% for k in range(tile_depth) %}
      add_to_sums(weights + ({{ k % 4 }}u * KEY_GROUPS + {{ quotient(k, 4) }}u) * QUERY_PITCH, BUFFER + {{ k }}u * VALUE_PITCH + x);
{% endfor %}
      workgroupBarrier();
    }
  }

{% for i in range(row_groups) %}
  staged[SHARED + (x * {{ row_groups }}u + {{ i }}u) * DOWN + y] = totals[{{ i }}];
{% endfor %}
  workgroupBarrier();
{% for i in range(row_groups) %}
  let total{{ i }} = vec4f(){% for other in range(across) %} + staged[SHARED + {{ other * row_groups + i }}u * DOWN + y]{% endfor %};
  {% for j in range(column_groups) %}
  let rows{{ i }}_{{ j }} = transpose(mat4x4f({% for l in range(4) %}sums[{{ (4 * j + l) * row_groups + i }}], {% endfor %}));
    {% for r in range(4) %}
  store(tile.x, tile.y + 4u * (y + {{ i }}u * DOWN) + {{ r }}u, 4u * (x + {{ j }}u * ACROSS), rows{{ i }}_{{ j }}[{{ r }}], total{{ i }}[{{ r }}]);
    {% endfor %}
  {% endfor %}
{% endfor %}
}
