{# Normalises rows that a team of invocations holds in its registers, so that each element is loaded once. Where the
   folded axis is not the innermost, ACROSS neighbouring invocations take neighbouring rows. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% set map = input.map %}
{% include "map/function.wgsl" %}
{% include "epilogue/epilogue.wgsl" %}
{% set lanes = input.map.lanes %}
{% set exponential = fold == "softmax" or fold == "log_softmax" %}

const LANES = {{ lanes }}u;
const TEAM = {{ team }}u;
const ACROSS = {{ across }}u;
alias Lanes = array<f32, LANES>;
var<private> held: array<Lanes, {{ held }}>;

{% for all in totals %}
  {% if team > 1 %}
var<workgroup> {{ all.name }}_passed: array<array<{{ all.type }}, WORKGROUP_SIZE>, 2>;
  {% endif %}

// Gives each of a team the same value.
fn {{ all.name }}(own: {{ all.type }}, thread: u32, subgroup_size: u32) -> {{ all.type }} {
  var value = own;
  var other = own;
  {% for step in steps %}
    {# No subgroup is larger, and WGSL rejects a larger mask. #}
    {% if subgroups and step < 128 %}
  if {{ step }}u < subgroup_size { other = subgroupShuffleXor(value, {{ step }}u); } else
    {% endif %}
  {
    {{ all.name }}_passed[{{ loop.index % 2 }}][thread] = value;
    workgroupBarrier();
    other = {{ all.name }}_passed[{{ loop.index % 2 }}][((thread / ACROSS) ^ {{ step }}u) * ACROSS + thread % ACROSS];
  }
  value = {% if all.name == "team_max" %}max(value, other){% else %}value + other{% endif %};
  {% endfor %}
  return value;
}

{% endfor %}
// Whether an invocation's chunk `k` lies in the row. In a prepared call that is known of all but the last.
fn has(k: u32, member: u32) -> bool {
  return {% if baked %}((k + 1u) * TEAM * LANES <= p_length()) | {% endif %}((k * TEAM + member) * LANES < p_length());
}

fn place(k: u32, member: u32, row: vec2u) -> vec3u {
  return vec3u(row.x, select(0u, (k * TEAM + member) * LANES, has(k, member)), row.y){% if not pitched %}.yzx{% endif %};
}

fn lanes_at(at: vec3u) -> Lanes {
  let words = load(0u{% for f in input.followed %}{% if f > 0 %} + at[{{ loop.index }}] * p_load_steps()[{{ loop.index }}]{% endif %}{% endfor %});
  return Lanes({% for l in range(lanes) %}bitcast<f32>(words[{{ l }}]), {% endfor %});
}

fn reduce(workgroup: u32, thread: u32, subgroup_size: u32) {
  let member = thread / ACROSS % TEAM;
  let number = workgroup * (WORKGROUP_SIZE / TEAM) + thread / (ACROSS * TEAM) * ACROSS + thread % ACROSS;
  let outer = over_pitch(min(number, p_rows() - 1u));
  let row = vec2u(min(number, p_rows() - 1u) - outer * p_pitch(), outer);
{% for k in range(held) %}
  held[{{ k }}] = lanes_at(place({{ k }}u, member, row));
{% endfor %}

{% if exponential %}
  // Chunks past the end repeat the first, which leaves the maximum as it is.
  var most = -0x1.fffffep127f;
  {% for e in range(held * lanes) %}
  most = max(most, held[{{ quotient(e, lanes) }}][{{ e % lanes }}]);
  {% endfor %}
  let shift = team_max(most, thread, subgroup_size);
  var sum = 0.0;
{% else if fold == "rms" %}
  var sum = 0.0;
{% else %}
  // Distances from the first element cannot overflow where all are large and alike.
  let first = lanes_at(place(0u, 0u, row))[0];
  var rough = 0.0;
  {% for k in range(held) %}
  rough += select(0.0, 0.0{% for l in range(lanes) %} + opaque(held[{{ k }}][{{ l }}] - first){% endfor %}, has({{ k }}u, member));
  {% endfor %}
  let shift = opaque(first + team_rough_sum(rough, thread, subgroup_size) / f32(p_length()));
  // The distances from that mean, whose sum is its error, and their squares.
  var sum = vec2f();
{% endif %}
{% for k in range(held) %}
  {
    var part = {% if fold == "standardize" %}vec2f(){% else %}0.0{% endif %};
  {% for l in range(lanes) %}
    {% if fold == "rms" %}
    part = fma(held[{{ k }}][{{ l }}], held[{{ k }}][{{ l }}], part);
    {% else %}
    let d{{ l }} = opaque(held[{{ k }}][{{ l }}] - shift);
    let term{{ l }} = {% if exponential %}exp2(d{{ l }} * LOG2_E){% else %}vec2f(d{{ l }}, d{{ l }} * d{{ l }}){% endif %};
    held[{{ k }}][{{ l }}] = {% if fold == "softmax" %}term{% else %}d{% endif %}{{ l }};
    part {% if l > 0 %}+{% endif %}= term{{ l }};
    {% endif %}
  {% endfor %}
    sum = select(sum, sum + part, has({{ k }}u, member));
  }
{% endfor %}
  let total = team_sum(sum, thread, subgroup_size);

  // A result is what is held, times `by.x`, plus `by.y`.
{% if fold == "softmax" %}
  let by = vec2f(select(not_a_number(), 1.0 / total, is_finite(shift) & is_finite(total) & (total > 0.0)), 0.0);
{% else if fold == "log_softmax" %}
  let by = vec2f(1.0, select(not_a_number(), -log_f32(total), is_finite(shift) & is_finite(total)));
{% else if fold == "rms" %}
  let by = vec2f(inverseSqrt(total / f32(p_length()) + bitcast<f32>(p_epsilon())), 0.0);
{% else %}
  let means = total / f32(p_length());
  let factor = inverseSqrt(abs(opaque(means.y - means.x * means.x)) + bitcast<f32>(p_epsilon()));
  let by = vec2f(factor, -means.x * factor);
{% endif %}
  if number >= p_rows() { return; }
  let start = p_output() + (row.y * p_length() * p_pitch() + row.x) * {{ epilogue.map.size }}u;
{% for k in range(held) %}
  let words{{ k }} = finish_at(place({{ k }}u, member, row), Results(
  {% for l in range(lanes) %}
    bitcast<u32>(held[{{ k }}][{{ l }}] * by.x{% if fold == "log_softmax" or fold == "standardize" %} + by.y{% endif %}),
  {% endfor %}
  ));
  {% if (k + 1) % together == 0 or k + 1 == held %}
    {% for j in range(k % together + 1) %}
      {% set i = k - k % together + j %}
  if has({{ i }}u, member) { store_chunk(start + ({{ i }}u * TEAM + member) * LANES * p_pitch() * {{ epilogue.map.size }}u, LANES, words{{ i }}); }
    {% endfor %}
  {% endif %}
{% endfor %}
}

{% include "reduce/entry.wgsl" %}
