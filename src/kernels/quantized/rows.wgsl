{# A few rows times a quantized matrix, which is read once. A workgroup stages the rows as float32, and a team of
   invocations takes four columns, a piece each at a time. The rows' own map, and an RMS norm, run on the way in. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% set map = input %}
{% include "map/function.wgsl" %}
{% if normed %}
{% set map = scaled %}
{% include "map/function.wgsl" %}
{% endif %}
{% include "epilogue/epilogue.wgsl" %}
{% include "quantized/matrix.wgsl" %}
{% set quads = quotient(8 * piece_words, bits) %}
{% set lanes = epilogue.map.lanes %}

const TEAM = {{ team }}u;
const QUADS = {{ quads }}u;
const SPAN = {{ span }}u;
// Quad q of every piece lies together, so that a team reads neighbouring vectors.
const PITCH = SPAN + 1u;
var<workgroup> staged: array<vec4f, {{ vectors }}>;
var<private> sums: array<vec4f, {{ rows }}>;

fn floats_of(words: array<u32, 4>) -> vec4f {
  return bitcast<vec4f>(vec4u(words[0], words[1], words[2], words[3]));
}

fn index_of(row: u32, term: u32) -> u32 { return min(row, p_rows() - 1u) * p_depth() + term; }

fn before_end(term: u32, four: vec4f) -> vec4f {
  return select(vec4f(), four, term + vec4u(0u, 1u, 2u, 3u) < vec4u(p_depth()));
}

{% if normed %}
// One over the root mean square of each row.
fn factors_of(first_row: u32, thread: u32) -> vec4f {
  var squares = vec4f();
  for (var term = 4u * thread; term < p_depth(); term += 4u * WORKGROUP_SIZE) {
  {% for r in range(rows) %}
    let x{{ r }} = before_end(term, floats_of(input(index_of(first_row + {{ r }}u, term))));
    squares[{{ r }}] += dot(x{{ r }}, x{{ r }});
  {% endfor %}
  }
  staged[thread] = squares;
  workgroupBarrier();
  if thread < 8u {
    for (var other = thread + 8u; other < WORKGROUP_SIZE; other += 8u) { squares += staged[other]; }
    staged[thread] = squares;
  }
  workgroupBarrier();
  let total = staged[0]{% for i in range(7) %} + staged[{{ i + 1 }}]{% endfor %};
  workgroupBarrier();
  return inverseSqrt(total / f32(p_depth()) + bitcast<f32>(p_epsilon()));
}

{% endif %}
fn terms_at(row: u32, term: u32, factor: f32) -> vec4f {
  if term >= p_depth() { return vec4f(); }
  let index = index_of(row, term);
{% if normed %}
  let bits = bitcast<vec4u>(floats_of(input(index)) * factor);
  return before_end(term, floats_of(scaled(index, array(bits.x, bits.y, bits.z, bits.w))));
{% else %}
  return before_end(term, floats_of(input(index)));
{% endif %}
}

fn load_pieces(column: u32, number: u32) -> array<Piece, 4> {
  let last = min(number, p_levels().y - 1u);
  return array({% for c in range(4) %}load_piece(min(column + {{ c }}u, p_columns() - 1u), last), {% endfor %});
}

fn add_pieces(pieces: array<Piece, 4>, place: u32) {
  var parts = array<vec4f, {{ rows }}>();
{% for q in range(quads) %}
  {% set word = quotient(q * bits, 8) %}
  {% for r in range(rows) %}
  let x{{ q }}_{{ r }} = staged[{{ r * quads + q }}u * PITCH + place];
  {% endfor %}
  {% for k in range(4) %}
  let w{{ q }}_{{ k }} = vec4f({% for c in range(4) %}centered(pieces[{{ c }}], pieces[{{ c }}].words{% if piece_words > 1 %}[{{ word }}]{% endif %}, {{ (4 * q + k) % quotient(32, bits) }}u), {% endfor %});
    {% for r in range(rows) %}
  parts[{{ r }}] = fma(w{{ q }}_{{ k }}, vec4f(x{{ q }}_{{ r }}[{{ k }}]), parts[{{ r }}]);
    {% endfor %}
  {% endfor %}
{% endfor %}
  let factors = vec4f({% for c in range(4) %}scales_value(pieces[{{ c }}].scale), {% endfor %});
{% for r in range(rows) %}
  sums[{{ r }}] = fma(parts[{{ r }}], factors, sums[{{ r }}]);
{% endfor %}
}

fn store(row: u32, column: u32, four: vec4f) {
  let bits = bitcast<vec4u>(four);
{% for l in range(quotient(4, lanes)) %}
  if (row < p_rows()) & (column + {{ l }}u < p_columns()) {
    let index = row * p_columns() + column + {{ l }}u;
    store_chunk(p_output() + index * {{ epilogue.map.size }}u, {{ lanes }}u, finish(index, Results({% for w in range(lanes) %}bits[{{ l + w }}], {% endfor %})));
  }
{% endfor %}
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  if workgroup_number(id) >= p_workgroups() { return; }
  let tile = tile_of(workgroup_number(id));  // its first row and column
  let column = tile.y + thread / TEAM * 4u;
  let member = thread % TEAM;
  // The first pieces are in flight while the rows are staged, and later ones while those before are summed.
  var next = load_pieces(column, member);
  let factors = {% if normed %}factors_of(tile.x, thread){% else %}vec4f(){% endif %};
  for (var first = 0u; first < p_levels().y; first += SPAN) {
    let count = min(SPAN, p_levels().y - first);
    for (var quad = thread; quad < count * QUADS; quad += WORKGROUP_SIZE) {
{% for r in range(rows) %}
      staged[({{ r * quads }}u + quad % QUADS) * PITCH + quad / QUADS] = terms_at(tile.x + {{ r }}u, first * PIECE + 4u * quad, factors[{{ r }}]);
{% endfor %}
    }
    workgroupBarrier();
    for (var place = member; place < count; place += TEAM) {
      let pieces = next;
      if first + place + TEAM < p_levels().y { next = load_pieces(column, first + place + TEAM); }
      add_pieces(pieces, place);
    }
    workgroupBarrier();
  }

{% for r in range(rows) %}
  staged[{{ r }}u * WORKGROUP_SIZE + thread] = sums[{{ r }}];
{% endfor %}
  workgroupBarrier();
  if member >= {{ rows }}u { return; }
  var total = vec4f();
  for (var other = 0u; other < TEAM; other++) { total += staged[member * WORKGROUP_SIZE + thread - member + other]; }
  store(tile.x + member, column, total);
}
