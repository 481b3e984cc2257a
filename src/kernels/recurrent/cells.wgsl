{# Steps of an RNN, a GRU or an LSTM. A team multiplies the state by one unit's weights, for all its gates and a few
   of the batch. The state lies in two planes of the output by turns, so that a step reads one and writes the other.
   A dispatch takes several steps only if one workgroup has all the units. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% for map in functions %}
{% include "map/function.wgsl" %}
{% endfor %}

const TEAM = {{ team }}u;
const GATES = {{ gate_count }}u;
const PHASES = {{ phases }}u;
// The planes after those of the steps. A GRU keeps its reset state in the cell's.
const CELL = 0u;
const STATE = 1u;
const UPDATE = 3u;
var<workgroup> partial: array<vec4f, {{ rows }}u * WORKGROUP_SIZE>;

fn steps() -> u32 { return p_sizes().x; }
fn hidden() -> u32 { return p_sizes().w; }

// `at` is a unit, one of the batch and a direction.
fn place(plane: u32, at: vec3u) -> u32 {
  return p_output() + ((plane * p_sizes().y + at.z) * p_sizes().z + at.y) * hidden() + at.x;
}

fn Sigmoid(x: f32, c: vec2f) -> f32 { return sigmoid_f32(x); }
fn Tanh(x: f32, c: vec2f) -> f32 { return tanh_f32(x); }
fn Relu(x: f32, c: vec2f) -> f32 { return relu_f32(x); }
fn Softsign(x: f32, c: vec2f) -> f32 { return x / (1.0 + abs(x)); }
fn Softplus(x: f32, c: vec2f) -> f32 { return softplus_f32(x); }
fn Affine(x: f32, c: vec2f) -> f32 { return c.x * x + c.y; }
fn LeakyRelu(x: f32, c: vec2f) -> f32 { return leaky_relu_f32(x, c.x); }
fn ThresholdedRelu(x: f32, c: vec2f) -> f32 { return select(0.0, x, x > c.x); }
fn ScaledTanh(x: f32, c: vec2f) -> f32 { return c.x * tanh_f32(c.y * x); }
fn HardSigmoid(x: f32, c: vec2f) -> f32 { return hard_sigmoid_f32(x, c.x, c.y); }
fn Elu(x: f32, c: vec2f) -> f32 { return select(x, c.x * (exp_f32(x) - 1.0), x < 0.0); }

{% for i in range(own_activations) %}
fn activation{{ i }}(direction: u32, x: f32) -> f32 {
  {% if length(activations) > own_activations %}
  if direction == 1u { return {{ at(activations, i + own_activations) }}(x, bitcast<vec2f>(p_coefficients{{ i + own_activations }}())); }
  {% endif %}
  return {{ at(activations, i) }}(x, bitcast<vec2f>(p_coefficients{{ i }}()));
}

{% endfor %}
fn clipped(x: f32) -> f32 { return unless_nan(x, clamp(x, -bitcast<f32>(p_clip()), bitcast<f32>(p_clip()))); }
fn extra(number: u32, at: vec3u) -> f32 { return bitcast<f32>(extras((at.z * 3u + number) * hidden() + at.x)[0]); }

fn before_end(term: u32, four: vec4f) -> vec4f {
  return select(vec4f(), four, term + vec4u(0u, 1u, 2u, 3u) < vec4u(hidden()));
}

// This member's share of the products of one unit, a vector of gates for each of the batch.
fn multiply(plane: u32, at: vec3u, phase: u32, thread: u32) {
  var sums = array<vec4f, {{ rows }}>();
  for (var term = 4u * (thread % TEAM); term < hidden(); term += 4u * TEAM) {
    let terms = min(term + vec4u(0u, 1u, 2u, 3u), vec4u(hidden() - 1u));
{% for r in range(rows) %}
    let row{{ r }} = place(plane, vec3u(0u, min(at.y + {{ r }}u, p_sizes().z - 1u), at.z));
    let state{{ r }} = before_end(term, vec4f({% for l in range(4) %}output[row{{ r }} + terms[{{ l }}]], {% endfor %}));
{% endfor %}
{% for g in range(gate_count) %}
    if phase == {% if phases == 2 and g == 2 %}1u{% else %}0u{% endif %} {
      let words = weights(((at.z * GATES + {{ g }}u) * hidden() + min(at.x, hidden() - 1u)) * hidden() + term);
      let four = before_end(term, bitcast<vec4f>(vec4u(words[0], words[1], words[2], words[3])));
  {% for r in range(rows) %}
      sums[{{ r }}][{{ g }}] += dot(four, state{{ r }});
  {% endfor %}
    }
{% endfor %}
  }
{% for r in range(rows) %}
  partial[{{ r }}u * WORKGROUP_SIZE + thread] = sums[{{ r }}];
{% endfor %}
}

// `own` is the inputs' share of the gates, and `sums` the state's.
fn next_state(at: vec3u, phase: u32, own: vec4f, sums: vec4f, state: f32) -> f32 {
  let cell = place(steps() + CELL, at);
{% if gate_count == 1 %}
  return activation0(at.z, clipped(own.x + sums.x));
{% else if gate_count == 3 %}
  var update = activation0(at.z, clipped(own.x + sums.x + extra(0u, at)));
  let reset = activation0(at.z, clipped(own.y + sums.y + extra(1u, at)));
  var recurrent = sums.z + extra(2u, at);
  {% if other_form %}
  recurrent *= reset;
  {% else %}
  if phase == 0u {
    output[cell] = reset * state;
    output[place(steps() + UPDATE, at)] = update;
  }
  update = output[place(steps() + UPDATE, at)];
  {% endif %}
  return (1.0 - update) * activation1(at.z, clipped(own.z + recurrent)) + update * state;
{% else %}
  let total = own + sums;
  let before = output[cell];
  let admit = activation0(at.z, clipped(total.x + extra(0u, at) * before));
  let keep = {% if other_form %}1.0 - admit{% else %}activation0(at.z, clipped(total.z + extra(2u, at) * before)){% endif %};
  let after = keep * before + admit * activation1(at.z, clipped(total.w));
  output[cell] = after;
  return activation0(at.z, clipped(total.y + extra(1u, at) * after)) * activation2(at.z, after);
{% endif %}
}

// A sequence that has ended keeps its state, and gives zeros.
fn advance(at: vec3u, step: u32, phase: u32, sums: vec4f) {
  let length = u32(clamp(i32(lengths(at.y)[0]), 0, i32(steps())));
  let time = select(step, length - 1u - step, (at.z == p_reversed()) & (step < length));
  var state = output[place(steps() + STATE + step % 2u, at)];
  if step < length {
    let first = ((time * p_sizes().z + at.y) * p_sizes().y + at.z) * GATES * hidden() + at.x;
    var own = vec4f();
{% for g in range(gate_count) %}
    own[{{ g }}] = bitcast<f32>(gates(first + {{ g }}u * hidden())[0]);
{% endfor %}
    state = next_state(at, phase, own, sums, state);
  }
  if phase + 1u < PHASES { return; }
  output[place(steps() + STATE + (step + 1u) % 2u, at)] = state;
  output[place(time, at)] = select(0.0, state, step < length);
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  if workgroup_number(id) >= p_workgroups() { return; }
  let at = tile_of(workgroup_number(id)) + vec3u(thread / TEAM, 0u, 0u);
  let member = thread % TEAM;
  for (var tick = p_ticks().x; tick < p_ticks().y; tick++) {
    let step = tick / PHASES;
    let phase = tick % PHASES;
    multiply(steps() + select(STATE + step % 2u, CELL, phase == 1u), at, phase, thread);
    workgroupBarrier();
    if (member < {{ rows }}u) & (at.x < hidden()) & (at.y + member < p_sizes().z) {
      var sums = vec4f();
      for (var other = 0u; other < TEAM; other++) { sums += partial[member * WORKGROUP_SIZE + thread - member + other]; }
      advance(at + vec3u(0u, member, 0u), step, phase, sums);
    }
    storageBarrier();
    workgroupBarrier();
  }
}
