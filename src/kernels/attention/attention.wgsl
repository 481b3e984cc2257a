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
// WGSL has each index clamped, so these are cut up until only constant ones differ from load to load. The keys and the
// queries are staged side by side, and then the values in their place.
var<workgroup> staged: array<array<vec4f, {{ pitch }}>, TILE_DEPTH>;
// By stretch of TILE_DEPTH keys. Those of lane l of each group of keys lie together, against bank conflicts.
var<workgroup> weights: array<array<array<array<vec4f, {{ query_factor.groups + 1 }}>, TILE_DEPTH / 4u>, 4>, 4u * KEY_GROUPS / TILE_DEPTH>;
// Each invocation's share of a row's maximum or total.
var<workgroup> passed: array<array<vec4f, {{ query_factor.groups + 1 }}>, ACROSS>;
// Four queries to a vector.
var<private> scores: array<vec4f, {{ 4 * key_groups * row_groups }}>;
var<private> sums: array<vec4f, {{ 4 * column_groups * row_groups }}>;
var<private> greatest: array<vec4f, {{ row_groups }}>;
var<private> totals: array<vec4f, {{ row_groups }}>;

{% for f in factors %}
fn {{ f.name }}_put(buffer: u32, point: u32, term: u32, group: u32, four: vec4f) {
  staged[term][group{% if f.name == "query" %} + KEY_GROUPS{% endif %}] = four;
}

{% include "matmul/factor.wgsl" %}
{% endfor %}

{% for target in ["scores", "sums"] %}
  {% set groups = quotient(at(at(factors, loop.index1), "groups"), across) %}
fn add_to_{{ target }}(stretch: u32, k: u32, x: u32, y: u32) {
  {% for i in range(row_groups) %}
  let a{{ i }} = {% if target == "sums" %}weights[stretch][k % 4u][k / 4u][{% else %}staged[k][KEY_GROUPS + {% endif %}y + {{ i }}u * DOWN];
  {% endfor %}
  {% for j in range(groups) %}
  let b{{ j }} = staged[k][x + {{ j }}u * ACROSS];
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

// Turns a tile's products into weights.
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
  passed[x][y + {{ i }}u * DOWN] = most{{ i }};
{% endfor %}
  workgroupBarrier();
{% for i in range(row_groups) %}
  {% for other in range(across) %}
  most{{ i }} = max(most{{ i }}, passed[{{ other }}][y + {{ i }}u * DOWN]);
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
  let group{{ i }}_{{ k }} = x + {{ quotient(k, 4) }}u * ACROSS;
  weights[group{{ i }}_{{ k }} / (TILE_DEPTH / 4u)][{{ k % 4 }}][group{{ i }}_{{ k }} % (TILE_DEPTH / 4u)][y + {{ i }}u * DOWN] = weight{{ i }}_{{ k }};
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
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  if workgroup_number(id) >= p_workgroups() { return; }
  // Each 4 neighbours cover 2 blocks by 2, which workgroup memory serves in the fewest turns.
{% if across == 16 and workgroup_size % 64 == 0 %}
  let x = thread / 2u % 8u + thread / 32u % 2u * 8u;
  let y = thread % 2u + thread / 16u % 2u * 2u + thread / 64u * 4u;
{% else %}
  let x = thread / 2u % ACROSS;
  let y = thread % 2u + thread / (2u * ACROSS) * 2u;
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
      key_stage(thread, 0u);
      query_stage(thread, 0u);
      workgroupBarrier();
      if depth + TILE_DEPTH < p_key_terms() { load_terms(thread, depth + TILE_DEPTH); } else { value_load(thread, first); }
{% for k in range(tile_depth) %}
      add_to_scores(0u, {{ k }}u, x, y);
{% endfor %}
      workgroupBarrier();
    }
    weigh(tile, first, x, y);
    let count = min(end - first, 4u * KEY_GROUPS);
    for (var done = 0u; done < count; done += TILE_DEPTH) {
      value_stage(thread, 0u);
      workgroupBarrier();
      if done + TILE_DEPTH < count {
        value_load(thread, first + done + TILE_DEPTH);
      } else if first + count < end {
        key_start(thread, tile.x, first + count);
        load_terms(thread, 0u);
      }
{% for k in range(tile_depth) %}
      add_to_sums(done / TILE_DEPTH, {{ k }}u, x, y);
{% endfor %}
      workgroupBarrier();
    }
  }

{% for i in range(row_groups) %}
  passed[x][y + {{ i }}u * DOWN] = totals[{{ i }}];
{% endfor %}
  workgroupBarrier();
{% for i in range(row_groups) %}
  let total{{ i }} = vec4f(){% for other in range(across) %} + passed[{{ other }}][y + {{ i }}u * DOWN]{% endfor %};
  {% for j in range(column_groups) %}
  let rows{{ i }}_{{ j }} = transpose(mat4x4f({% for l in range(4) %}sums[{{ (4 * j + l) * row_groups + i }}], {% endfor %}));
    {% for r in range(4) %}
  store(tile.x, tile.y + 4u * (y + {{ i }}u * DOWN) + {{ r }}u, 4u * (x + {{ j }}u * ACROSS), rows{{ i }}_{{ j }}[{{ r }}], total{{ i }}[{{ r }}]);
    {% endfor %}
  {% endfor %}
{% endfor %}
}
