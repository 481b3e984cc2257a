{# A workgroup takes the queries of a few heads through a part of the keys that they share. A team of invocations
   takes a few keys and values of each tile, eight columns to an invocation, and all those loads are in flight at
   once. A new key and value come from workgroup memory, so that no workgroup waits for the one that stores them. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% include "attention/pair.wgsl" %}
{% set map = token %}
{% include "map/function.wgsl" %}
{% if appends %}
{% set map = position %}
{% include "map/function.wgsl" %}
{% endif %}
{% set team = quotient(size, 8) %}
{% set teams = quotient(workgroup_size, team) %}
{% set fours = heads * quads %}
{% set own_rows = heads %}
{% if appends %}{% set own_rows = heads + 2 %}{% endif %}

const SIZE = {{ size }}u;
const HEADS = {{ heads }}u;
const TEAM = {{ team }}u;
const TEAMS = {{ teams }}u;
const TILE = {{ 4 * quads }}u * TEAMS;
const FOURS = {{ fours }}u;  // a team's vectors of scores, each for one head and four keys
const ROW = 2u * TEAM + 1u;  // a team's sums for one head, and then the total of its weights
const LOWEST = -0x1.fffffep127f;
alias Eight = mat2x4f;
alias Raw = {% if format == "float32" %}array<vec4u, 2>{% else %}vec4u{% endif %};
var<workgroup> own: array<vec4f, {{ own_rows }}u * SIZE / 4u>;  // the queries, and the new key and value
var<workgroup> filled: u32;
var<workgroup> own_scores: array<f32, HEADS>;
var<workgroup> ranks: array<atomic<u32>, HEADS>;  // of each head's greatest score so far
var<workgroup> scores: array<vec4f, TEAMS * FOURS>;
var<workgroup> passed: array<vec4f, max(FOURS * (TEAM + 1u), ROW) * TEAMS>;
var<private> sums: array<Eight, HEADS>;
var<private> totals: array<f32, HEADS>;
var<private> shifts: array<f32, HEADS>;

fn own_eight(number: u32) -> Eight { return Eight(own[2u * number], own[2u * number + 1u]); }

fn eight_of(raw: Raw) -> Eight {
{% if format == "float32" %}
  return Eight(bitcast<vec4f>(raw[0]), bitcast<vec4f>(raw[1]));
{% else %}
  return Eight({% for k in range(8) %}lane_{{ format }}(raw[{{ quotient(k, 2) }}], {{ k % 2 }}u), {% endfor %});
{% endif %}
}

{% for cache in ["keys", "values"] %}
var<private> loaded_{{ cache }}: array<Raw, {{ 4 * quads }}>;

// Rows past the last repeat it.
fn load_{{ cache }}(first: u32, last: u32, thread: u32) {
  {% for k in range(4 * quads) %}
  let at{{ k }} = min(first + {{ k }}u * TEAMS + thread / TEAM, last) * TEAM + thread % TEAM;
    {% if format == "float32" %}
  loaded_{{ cache }}[{{ k }}] = Raw({{ cache }}[p_{{ cache }}() + 2u * at{{ k }}], {{ cache }}[p_{{ cache }}() + 2u * at{{ k }} + 1u]);
    {% else %}
  loaded_{{ cache }}[{{ k }}] = {{ cache }}[p_{{ cache }}() + at{{ k }}];
    {% endif %}
  {% endfor %}
}

  {% if appends %}
fn write_{{ cache }}(number: u32, eight: Eight) {
    {% if format == "float32" %}
  {{ cache }}[p_{{ cache }}() + 2u * number] = bitcast<vec4u>(eight[0]);
  {{ cache }}[p_{{ cache }}() + 2u * number + 1u] = bitcast<vec4u>(eight[1]);
    {% else %}
  {{ cache }}[p_{{ cache }}() + number] = vec4u({% for w in range(4) %}pack_{{ format }}(eight[{{ quotient(w, 2) }}][{{ 2 * (w % 2) }}], eight[{{ quotient(w, 2) }}][{{ 2 * (w % 2) + 1 }}]), {% endfor %});
    {% endif %}
}

  {% endif %}
{% endfor %}
fn product(a: Eight, b: Eight) -> f32 { return dot(a[0], b[0]) + dot(a[1], b[1]); }

fn score_of(sum: f32) -> f32 {
  let factors = bitcast<vec2f>(p_factors());
  return {% if capped %}factors.y * tanh_f32(sum * factors.x / factors.y){% else %}sum * factors.x{% endif %};
}

// Unsigned numbers in the scores' order, since WGSL has atomics for integers only.
fn raise(head: u32, score: f32) {
  let bits = bitcast<u32>(score);
  atomicMax(&ranks[head], select(bits | 0x80000000u, ~bits, bits >= 0x80000000u));
}

fn greatest(head: u32) -> f32 {
  let rank = max(atomicLoad(&ranks[head]), ~bitcast<u32>(LOWEST));
  return bitcast<f32>(select(~rank, rank & 0x7fffffffu, rank >= 0x80000000u));
}

fn share(score: f32, shift: f32) -> f32 { return exp2(opaque(score - shift) * LOG2_E); }

// Hands on this invocation's part of each product.
fn multiply(thread: u32) {
{% for h in range(heads) %}
  let query{{ h }} = own_eight({{ h }}u * TEAM + thread % TEAM);
  {% for q in range(quads) %}
  passed[(thread / TEAM * FOURS + {{ h * quads + q }}u) * (TEAM + 1u) + thread % TEAM] =
      vec4f({% for k in range(4) %}product(query{{ h }}, eight_of(loaded_keys[{{ 4 * q + k }}])), {% endfor %});
  {% endfor %}
{% endfor %}
}

// `count` keys are left from the tile's start on.
fn score(four: u32, count: u32) {
  let products = vec4f(){% for i in range(team) %} + passed[four * (TEAM + 1u) + {{ i }}u]{% endfor %};
  let numbers = (four % {{ quads }}u * 4u + vec4u(0u, 1u, 2u, 3u)) * TEAMS + four / FOURS;
  let seen = select(vec4f(neg_f32(infinity())), vec4f({% for k in range(4) %}score_of(products[{{ k }}]), {% endfor %}), numbers < vec4u(count));
  scores[four] = seen;
  raise(four % FOURS / {{ quads }}u, max(max(seen.x, seen.y), max(seen.z, seen.w)));
}

// A repeated row has no weight, but an infinity in it would still give NaN.
fn values_of(raw: Raw, is_repeated: bool) -> Eight {
  let kept = vec4u(select(~0u, 0u, is_repeated));
  return eight_of({% if format == "float32" %}Raw(raw[0] & kept, raw[1] & kept){% else %}raw & kept{% endif %});
}

fn add_values(team: u32, count: u32) {
{% for k in range(4 * quads) %}
  let values{{ k }} = values_of(loaded_values[{{ k }}], {{ k }}u * TEAMS + team >= count);
{% endfor %}
{% for h in range(heads) %}
  let most{{ h }} = greatest({{ h }}u);
  let ratio{{ h }} = share(shifts[{{ h }}], most{{ h }});
  shifts[{{ h }}] = most{{ h }};
  totals[{{ h }}] *= ratio{{ h }};
  sums[{{ h }}] *= ratio{{ h }};
  {% for q in range(quads) %}
  let scores{{ h }}_{{ q }} = scores[team * FOURS + {{ h * quads + q }}u];
    {% for k in range(4) %}
  let weight{{ h }}_{{ 4 * q + k }} = share(scores{{ h }}_{{ q }}[{{ k }}], most{{ h }});
  totals[{{ h }}] += weight{{ h }}_{{ 4 * q + k }};
  sums[{{ h }}] += weight{{ h }}_{{ 4 * q + k }} * values{{ 4 * q + k }};
    {% endfor %}
  {% endfor %}
{% endfor %}
}

// Adds up the teams' sums for one head, in two steps, and stores them.
fn store(head: u32, sum: Eight, total: f32, has_own: bool, number: u32, thread: u32) {
  workgroupBarrier();
  if thread < TEAMS * TEAM {
    passed[thread / TEAM * ROW + thread % TEAM * 2u] = sum[0];
    passed[thread / TEAM * ROW + thread % TEAM * 2u + 1u] = sum[1];
    if thread % TEAM == 0u { passed[thread / TEAM * ROW + 2u * TEAM] = vec4f(total); }
  }
  workgroupBarrier();
  if thread < {{ adders }}u * ROW {
    var part = passed[thread];
{% for i in range(quotient(teams - 1, adders)) %}
    if thread + {{ adders * (i + 1) }}u * ROW < TEAMS * ROW { part += passed[thread + {{ adders * (i + 1) }}u * ROW]; }
{% endfor %}
    passed[thread] = part;
  }
  workgroupBarrier();
  if thread >= 2u * TEAM { return; }
  var four = vec4f(){% for i in range(adders) %} + passed[{{ i }}u * ROW + thread]{% endfor %};
  var whole = 0.0{% for i in range(adders) %} + passed[{{ i }}u * ROW + 2u * TEAM].x{% endfor %};
{% if appends %}
  if has_own {
    let weight = share(own_scores[head], greatest(head));
    four += weight * own[(HEADS + 1u) * 2u * TEAM + thread];
    whole += weight;
  }
{% endif %}
  let is_empty = bitcast<u32>(whole) == 0u;
  let result = select(four / whole, vec4f(), is_empty);
{% if split %}
  let start = p_output() + number * (SIZE + 1u);
  {% for l in range(4) %}
  output[start + 4u * thread + {{ l }}u] = bitcast<u32>(result[{{ l }}]);
  {% endfor %}
  if thread == 0u { output[start + SIZE] = bitcast<u32>(select(greatest(head) + log_f32(whole), LOWEST, is_empty)); }
{% else %}
  store_pair((number * SIZE + 4u * thread) / 2u, result.xy);
  store_pair((number * SIZE + 4u * thread) / 2u + 1u, result.zw);
{% endif %}
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) invocation: u32) {
  let number = workgroup_number(id);
  if number >= p_workgroups() { return; }
  let thread = invocation % WORKGROUP_SIZE;
  let part = number - over_splits(number) * p_splits();
  let batch = over_heads(over_splits(number) * HEADS);
  let head = over_splits(number) * HEADS - batch * p_heads();
  let key_heads = over_group(p_heads());
  let key_head = over_group(head);
{% if appends %}
  if thread == 0u { filled = u32(max(i32(position(batch)[0]), 0)); }
  let place = workgroupUniformLoad(&filled);
{% else %}
  let place = p_lengths().y;
{% endif %}
  let first_row = (batch * key_heads + key_head) * p_lengths().x;
  let oldest = {% if appends %}min(max(place + 1u, p_lengths().z) - p_lengths().z, p_lengths().y){% else %}0u{% endif %};
  let stretch = over_splits(min(place, p_lengths().y) - oldest + p_splits() - 1u);
  let begin = first_row + oldest + part * stretch;
  let end = min(begin + stretch, first_row + min(place, p_lengths().y));
  if begin < end {
    load_keys(begin, end - 1u, thread);
    load_values(begin, end - 1u, thread);
  }
  for (var quad = thread; quad < {{ own_rows }}u * SIZE / 4u; quad += WORKGROUP_SIZE) {
    let row = quad / (SIZE / 4u);
    let source = select(p_heads() + (row - HEADS) * key_heads + key_head, head + row, row < HEADS);
    let words = token((batch * (p_heads(){% if appends %} + 2u * key_heads{% endif %}) + source) * SIZE + 4u * (quad % (SIZE / 4u)));
    own[quad] = bitcast<vec4f>(vec4u(words[0], words[1], words[2], words[3]));
  }
  if thread < HEADS { atomicStore(&ranks[thread], 0u); }
  workgroupBarrier();
  let has_own = (part == 0u) & (place < p_lengths().y);
{% if appends %}
  if (part == 0u) & (head == key_head * p_group()) & (place < p_lengths().x) & (thread < TEAM) {
    write_keys((first_row + place) * TEAM + thread, own_eight(HEADS * TEAM + thread));
    write_values((first_row + place) * TEAM + thread, own_eight((HEADS + 1u) * TEAM + thread));
  }
  let from_end = WORKGROUP_SIZE - 1u - thread;
  if has_own & (from_end < HEADS) {
    own_scores[from_end] = score_of(0.0{% for i in range(team) %} + product(own_eight(from_end * TEAM + {{ i }}u), own_eight(HEADS * TEAM + {{ i }}u)){% endfor %});
    raise(from_end, own_scores[from_end]);
  }
{% endif %}

{% for h in range(heads) %}
  shifts[{{ h }}] = LOWEST;
{% endfor %}
  for (var first = begin; first < end; first += TILE) {
    if thread < TEAMS * TEAM { multiply(thread); }
    if first + TILE < end { load_keys(first + TILE, end - 1u, thread); }
    workgroupBarrier();
{% for t in range(quotient(teams * fours + workgroup_size - 1, workgroup_size)) %}
    if thread + {{ t }}u * WORKGROUP_SIZE < TEAMS * FOURS { score(thread + {{ t }}u * WORKGROUP_SIZE, end - first); }
{% endfor %}
    workgroupBarrier();
    if thread < TEAMS * TEAM { add_values(thread / TEAM, end - first); }
    if first + TILE < end { load_values(first + TILE, end - 1u, thread); }
  }
{% for h in range(heads) %}
  store({{ h }}u, sums[{{ h }}], totals[{{ h }}], has_own, (batch * p_heads() + head + {{ h }}u) * p_splits() + part, thread);
{% endfor %}
}
