{# A workgroup takes one head's query through a part of the cache. An invocation scores a key of each tile. Then
   teams share out the tile's values, eight columns to an invocation, and each team keeps a softmax of its own.
   The new key and value come from workgroup memory, so that no workgroup waits for the one that stores them. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% set map = token %}
{% include "map/function.wgsl" %}
{% set map = position %}
{% include "map/function.wgsl" %}
{% set team = quotient(size, 8) %}
{% set teams = quotient(workgroup_size, team) %}

const SIZE = {{ size }}u;
const TEAM = {{ team }}u;
const TEAMS = {{ teams }}u;
const LOWEST = -0x1.fffffep127f;
alias Eight = mat2x4f;
var<workgroup> own: array<vec4f, 3u * SIZE / 4u>;  // the query, the key and the value
var<workgroup> filled: u32;
var<workgroup> scores: array<f32, WORKGROUP_SIZE>;
var<workgroup> totals: array<f32, TEAMS>;
var<workgroup> team_sums: array<vec4f, 2u * TEAMS * TEAM>;

fn own_eight(number: u32) -> Eight { return Eight(own[2u * number], own[2u * number + 1u]); }

{% for cache in ["keys", "values"] %}
fn read_{{ cache }}(number: u32) -> Eight {
  {% if format == "float32" %}
  let at = p_{{ cache }}() + 2u * number;
  return Eight(bitcast<vec4f>({{ cache }}[at]), bitcast<vec4f>({{ cache }}[at + 1u]));
  {% else %}
  let words = {{ cache }}[p_{{ cache }}() + number];
  return Eight({% for k in range(8) %}lane_{{ format }}(words[{{ quotient(k, 2) }}], {{ k % 2 }}u), {% endfor %});
  {% endif %}
}

fn write_{{ cache }}(number: u32, eight: Eight) {
  {% if format == "float32" %}
  {{ cache }}[p_{{ cache }}() + 2u * number] = bitcast<vec4u>(eight[0]);
  {{ cache }}[p_{{ cache }}() + 2u * number + 1u] = bitcast<vec4u>(eight[1]);
  {% else %}
  {{ cache }}[p_{{ cache }}() + number] = vec4u({% for w in range(4) %}pack_{{ format }}(eight[{{ quotient(w, 2) }}][{{ 2 * (w % 2) }}], eight[{{ quotient(w, 2) }}][{{ 2 * (w % 2) + 1 }}]), {% endfor %});
  {% endif %}
}

{% endfor %}
fn products(number: u32, key: Eight) -> vec4f { return own[2u * number] * key[0] + own[2u * number + 1u] * key[1]; }

fn score_of(sums: vec4f) -> f32 {
  let factors = bitcast<vec2f>(p_factors());
  let score = (sums.x + sums.y + sums.z + sums.w) * factors.x;
  return {% if capped %}factors.y * tanh_f32(score / factors.y){% else %}score{% endif %};
}

fn share(score: f32, greatest: f32) -> f32 { return exp2(opaque(score - greatest) * LOG2_E); }

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let number = workgroup_number(id);
  if number >= p_workgroups() { return; }
  let part = number - over_splits(number) * p_splits();
  let batch = over_heads(over_splits(number));
  let head = over_splits(number) - batch * p_heads();
  let key_heads = over_group(p_heads());
  let key_head = over_group(head);
  for (var quad = thread; quad < 3u * SIZE / 4u; quad += WORKGROUP_SIZE) {
    let role = quad / (SIZE / 4u);
    let source = select(p_heads() + (role - 1u) * key_heads + key_head, head, role == 0u);
    let words = token((batch * (p_heads() + 2u * key_heads) + source) * SIZE + 4u * (quad % (SIZE / 4u)));
    own[quad] = bitcast<vec4f>(vec4u(words[0], words[1], words[2], words[3]));
  }
  if thread == 0u { filled = u32(max(i32(position(batch)[0]), 0)); }
  let place = workgroupUniformLoad(&filled);
  let first_row = (batch * key_heads + key_head) * p_lengths().x;
  if (part == 0u) & (head == key_head * p_group()) & (place < p_lengths().x) & (thread < TEAM) {
    write_keys((first_row + place) * TEAM + thread, own_eight(TEAM + thread));
    write_values((first_row + place) * TEAM + thread, own_eight(2u * TEAM + thread));
  }

  let oldest = min(max(place + 1u, p_lengths().z) - p_lengths().z, p_lengths().y);
  let stretch = over_splits(min(place, p_lengths().y) - oldest + p_splits() - 1u);
  let begin = oldest + part * stretch;
  let end = min(begin + stretch, min(place, p_lengths().y));
  let team = thread / TEAM;
  var greatest = LOWEST;
  var total = 0.0;
  var sums = Eight();
  if (part == 0u) & (team == 0u) & (place < p_lengths().y) {
    var terms = vec4f();
    for (var i = 0u; i < TEAM; i++) { terms += products(i, own_eight(TEAM + i)); }
    greatest = score_of(terms);
    total = 1.0;
    sums = own_eight(2u * TEAM + thread);
  }
  for (var first = begin; first < end; first += WORKGROUP_SIZE) {
    let count = min(end - first, WORKGROUP_SIZE);
    if thread < count {
      var terms = vec4f();
      for (var i = 0u; i < TEAM; i++) { terms += products(i, read_keys((first_row + first + thread) * TEAM + i)); }
      scores[thread] = score_of(terms);
    }
    workgroupBarrier();
    if team < TEAMS {
      var most = greatest;
      for (var key = team; key < count; key += TEAMS) { most = max(most, scores[key]); }
      let ratio = share(greatest, most);
      greatest = most;
      total *= ratio;
      sums *= ratio;
      for (var key = team; key < count; key += TEAMS) {
        let weight = share(scores[key], most);
        total += weight;
        sums += weight * read_values((first_row + first + key) * TEAM + thread % TEAM);
      }
    }
    workgroupBarrier();
  }

  if team < TEAMS {
    team_sums[2u * thread] = sums[0];
    team_sums[2u * thread + 1u] = sums[1];
    if thread % TEAM == 0u {
      scores[team] = greatest;
      totals[team] = total;
    }
  }
  workgroupBarrier();
  if thread >= SIZE / 4u { return; }
  var most = LOWEST;
  for (var other = 0u; other < TEAMS; other++) { most = max(most, scores[other]); }
  var whole = 0.0;
  var four = vec4f();
  for (var other = 0u; other < TEAMS; other++) {
    let ratio = share(scores[other], most);
    whole += ratio * totals[other];
    four += ratio * team_sums[other * 2u * TEAM + thread];
  }
  let is_empty = bitcast<u32>(whole) == 0u;
  let result = select(four / whole, vec4f(), is_empty);
  let start = p_output() + number * {% if split %}(SIZE + 1u){% else %}SIZE{% endif %};
{% for l in range(4) %}
  output[start + 4u * thread + {{ l }}u] = result[{{ l }}];
{% endfor %}
{% if split %}
  if thread == 0u { output[start + SIZE] = select(most + log_f32(whole), LOWEST, is_empty); }
{% endif %}
}
