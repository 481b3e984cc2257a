{# A reduction as a State that starts empty, takes in elements, merges with another, and gives a result. The order
   of all that is fixed, so a result repeats bit for bit. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% set map = input %}
{% include "map/function.wgsl" %}
{% include "epilogue/epilogue.wgsl" %}

const LANES = {{ input.lanes }}u;
alias Element = {% if input.size == 8 %}vec2u{% else %}u32{% endif %};
alias Result = {% if result_size == 8 %}vec2u{% else %}u32{% endif %};

fn elements(index: u32) -> array<{{ vector(quotient(input.size, 4)) }}, {{ input.lanes }}> {
  let words = load(index);
{% if input.size == 8 %}
  return array({% for l in range(input.lanes) %}vec2u(words[{{ 2 * l }}], words[{{ 2 * l + 1 }}]), {% endfor %});
{% else %}
  return words;
{% endif %}
}

{% if family == "plain" %}
alias State = {% if class == "f32" %}f32{% else %}Element{% endif %};

fn state_of(x: Element) -> State { return {% if class == "f32" %}bitcast<f32>(x){% else %}x{% endif %}; }
fn empty() -> State { return state_of(p_identity(){% if input.size == 4 %}.x{% endif %} + opaque_zero()); }
fn merge(a: State, b: State) -> State { return {{ fold }}_{{ class }}(a, b); }
fn take(state: State, x: Element, position: u32) -> State { return merge(state, state_of(x)); }
fn result(state: State) -> Result { return {% if class == "f32" %}bitcast<u32>(state){% else %}state{% endif %}; }
{% else if family == "rank" %}
// The position, or its complement so that the first of a tie wins, and above it the element's rank.
alias State = vec2u;

// Unsigned numbers in the elements' order. NaN beats all, as in NumPy, and the two zeros tie.
fn rank(x: u32) -> u32 {
  {% if class == "f32" %}
  let bits = x{% if fold == "arg_min" %} ^ 0x80000000u{% endif %};
  let sign = u32(i32(bits) >> 31u);
  // The negative infinity becomes 0, so that a negative NaN wraps around.
  return min((bits ^ (sign | 0x80000000u)) - sign - 0x800000u, 0xff000001u);
  {% else %}
  return {% if fold == "arg_min" %}~{% endif %}(x{% if class == "i32" %} ^ 0x80000000u{% endif %});
  {% endif %}
}

fn empty() -> State { return vec2u(0u); }
fn merge(a: State, b: State) -> State { return select(a, b, (b.y > a.y) | ((b.y == a.y) & (b.x > a.x))); }
fn take(state: State, x: Element, position: u32) -> State {
  return merge(state, {% if merges %}x{% else %}vec2u((position + p_positions().x) ^ p_positions().y, rank(x)){% endif %});
}
fn result(state: State) -> Result { return state; }
{% else if family == "exponentials" %}
// The greatest element so far, and the sum of each one's exponential over that one's.
alias State = vec2f;

fn empty() -> State { return vec2f(-0x1.fffffep127f, 0.0); }
fn merge(a: State, b: State) -> State {
  let ratio = exp2(-abs(opaque(b.x - a.x)) * LOG2_E);
  return select(vec2f(a.x, fma(b.y, ratio, a.y)), vec2f(b.x, fma(a.y, ratio, b.y)), b.x > a.x);
}
fn take(state: State, x: Element, position: u32) -> State {
  return merge(state, {% if merges %}bitcast<vec2f>(x){% else %}vec2f(bitcast<f32>(x), 1.0){% endif %});
}
// Only a NaN makes the sum infinite: some drivers give that for its exponential.
fn result(state: State) -> Result {
  {% if partial %}
  return bitcast<vec2u>(state);
  {% else if fold == "softmax" %}
  let defined = is_finite(state.x) & is_finite(state.y) & (state.y > 0.0);
  return bitcast<vec2u>(vec2f(state.x, select(not_a_number(), 1.0 / state.y, defined)));
  {% else %}
  return bitcast<vec2u>(vec2f(state.x, select(not_a_number(), log_f32(state.y), is_finite(state.x) & is_finite(state.y))));
  {% endif %}
}
fn normalized(x: f32, by: vec2f) -> f32 {
  return {% if fold == "softmax" %}exp2(opaque(x - by.x) * LOG2_E) * by.y{% else %}opaque(x - by.x) - by.y{% endif %};
}
{% else %}
// The mean, the sum of squared distances from it, and the count: Welford's and Chan's updates, which do not cancel.
alias State = vec3f;

fn empty() -> State { return vec3f(0.0); }
fn merge(a: State, b: State) -> State {
  let count = a.z + b.z;
  let distance = opaque(b.x - a.x);
  let shift = distance * select(b.z / count, 1.0, a.z == 0.0);
  return select(vec3f(a.x + shift, a.y + b.y + (distance * a.z) * shift, count), a, b.z == 0.0);
}
fn take(state: State, x: Element, position: u32) -> State {
  {% if merges %}
  let counts = bitcast<vec3f>(p_moments());
  return merge(state, vec3f(bitcast<vec2f>(x), select(counts.y, counts.z, position + 1u == p_length())));
  {% else %}
  let count = state.z + 1.0;
  let distance = opaque(bitcast<f32>(x) - state.x);
  let shift = distance / count;
  return vec3f(state.x + shift, fma(distance * state.z, shift, state.y), count);
  {% endif %}
}
fn result(state: State) -> Result {
  {% if partial %}
  return bitcast<vec2u>(state.xy);
  {% else if fold == "rms" %}
  let mean_square = fma(state.x, state.x, state.y / state.z);
  return bitcast<vec2u>(vec2f(0.0, inverseSqrt(mean_square + bitcast<f32>(p_moments().x))));
  {% else %}
  return bitcast<vec2u>(vec2f(state.x, inverseSqrt(state.y / state.z + bitcast<f32>(p_moments().x))));
  {% endif %}
}
fn normalized(x: f32, by: vec2f) -> f32 { return opaque(x - by.x) * by.y; }
{% endif %}

{% set lanes = input.lanes %}
// Takes the lanes of a chunk that have a bit in `mask`, of which there is one at least. Lane 0 is at `position`.
fn take_chunk(before: State, x: array<{{ vector(quotient(input.size, 4)) }}, {{ lanes }}>, mask: u32, position: u32) -> State {
{% for l in range(lanes) %}
  let has{{ l }} = (mask & (1u << {{ l }}u)) != 0u;
{% endfor %}
{% if merges or family == "plain" %}
  var state = before;
  {% for l in range(lanes) %}
  state = select(state, take(state, x[{{ l }}], position + {{ l }}u), has{{ l }});
  {% endfor %}
  return state;
{% else if family == "rank" %}
  // Its best lane and that lane's rank. Those that it lacks rank lowest, and lose a tie to where this starts.
  var best = vec2u({% if last_of_ties %}firstLeadingBit{% else %}firstTrailingBit{% endif %}(mask), 0u);
  {% for i in range(lanes) %}
    {% set l = i %}
    {% if last_of_ties %}{% set l = lanes - 1 - i %}{% endif %}
  let rank{{ l }} = select(0u, rank(x[{{ l }}]), has{{ l }});
  best = vec2u(select(best.x, {{ l }}u, rank{{ l }} > best.y), max(rank{{ l }}, best.y));
  {% endfor %}
  return merge(before, vec2u((position + best.x + p_positions().x) ^ p_positions().y, best.y));
{% else if family == "exponentials" %}
  var most = before.x;
  {% for l in range(lanes) %}
  let x{{ l }} = select(neg_f32(infinity()), bitcast<f32>(x[{{ l }}]), has{{ l }});
  most = select(most, x{{ l }}, x{{ l }} > most);
  {% endfor %}
  // An infinity's own exponential would be NaN, and would hide whether there is a NaN among the elements.
  if !is_finite(most) {
    var state = before;
    for (var l = 0u; l < LANES; l++) { state = merge(state, vec2f({% for l in range(lanes - 1) %}select({% endfor %}x0{% for l in range(lanes - 1) %}, x{{ l + 1 }}, l == {{ l + 1 }}u){% endfor %}, 1.0)); }
    return state;
  }
  return vec2f(most, before.y * exp2(opaque(before.x - most) * LOG2_E){% for l in range(lanes) %} + exp2(opaque(x{{ l }} - most) * LOG2_E){% endfor %});
{% else %}
  // Distances from one of the elements cancel no more than the count allows.
  var pivot = 0.0;
  {% for l in range(lanes) %}
    {% if fold != "rms" %}
  pivot = select(pivot, bitcast<f32>(x[{{ l }}]), has{{ l }});
    {% endif %}
  {% endfor %}
  {% for l in range(lanes) %}
  let d{{ l }} = select(0.0, {% if fold == "rms" %}bitcast<f32>(x[{{ l }}]){% else %}opaque(bitcast<f32>(x[{{ l }}]) - pivot){% endif %}, has{{ l }});
  {% endfor %}
  let count = f32(countOneBits(mask));
  let squares = 0.0{% for l in range(lanes) %} + d{{ l }} * d{{ l }}{% endfor %};
  {% if fold == "rms" %}
  return before + vec3f(0.0, squares, count);
  {% else %}
  let sum = 0.0{% for l in range(lanes) %} + d{{ l }}{% endfor %};
  let shift = opaque(sum / count);
  return merge(before, vec3f(opaque(pivot + shift), squares - sum * shift, count));
  {% endif %}
{% endif %}
}

var<workgroup> passed: array<State, WORKGROUP_SIZE>;

// Merges the states of invocations that lie `first` apart within `span`. The first of them gets the whole.
fn merge_team(own: State, thread: u32, first: u32, span: u32, subgroup_size: u32) -> State {
  var state = own;
  var step = first;
{% if subgroups %}
  for (; step < min(span, subgroup_size); step *= 2u) { state = merge(state, subgroupShuffleXor(state, step)); }
{% endif %}
  for (; step < span; step *= 2u) {
    let role = thread & (2u * step - first);
    if role == step { passed[thread] = state; }
    workgroupBarrier();
    if role == 0u { state = merge(state, passed[thread + step]); }
  }
  return state;
}

{% include "reduce/entry.wgsl" %}
