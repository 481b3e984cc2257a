{# A few rows times a quantized matrix, which is read once. A workgroup stages the rows as float32, and a team of
   invocations takes four columns, a piece each at a time. The rows' own map runs on the way in. An RMS norm only
   scales a row, so its factor is applied to the sums. Short loops are written out: wgpu guards every loop, and a
   driver then leaves it rolled, with each load waiting for the last. #}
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
{% set turns = quotient(span * quads + workgroup_size - 1, workgroup_size) %}

const TEAM = {{ team }}u;
const QUADS = {{ quads }}u;
const SPAN = {{ span }}u;
// Quad q of every piece lies together, so that a team reads neighbouring vectors.
const PITCH = SPAN + 1u;
const SQUARES = {{ rows }}u * WORKGROUP_SIZE;
var<workgroup> staged: array<vec4f, {{ vectors }}>;
var<private> sums: array<vec4f, {{ rows }}>;
var<private> squares: vec4f;  // a lane for each row

fn floats_of(words: array<u32, 4>) -> vec4f {
  return bitcast<vec4f>(vec4u(words[0], words[1], words[2], words[3]));
}

// Four terms as they are staged, and before the norm's map. Those from `end` on are zeros.
fn terms_at(row: u32, term: u32, end: u32) -> array<vec4f, 2> {
  let index = min(row, p_rows() - 1u) * p_depth() + min(term, (p_depth() - 1u) & ~3u);
  let inside = term + vec4u(0u, 1u, 2u, 3u) < vec4u(end);
  let words = input(index);
  return array(select(vec4f(), floats_of({% if normed %}scaled(index, words){% else %}words{% endif %}), inside), select(vec4f(), floats_of(words), inside));
}

fn stage(first_row: u32, first: u32, thread: u32) {
  let end = min((first + SPAN) * PIECE, p_depth());
{% for t in range(turns) %}
  let quad{{ t }} = thread + {{ t }}u * WORKGROUP_SIZE;
  {% for r in range(rows) %}
  let x{{ t }}_{{ r }} = terms_at(first_row + {{ r }}u, first * PIECE + 4u * quad{{ t }}, end);
  {% endfor %}
{% endfor %}
{% for t in range(turns) %}
  {% for r in range(rows) %}
  squares[{{ r }}] += dot(x{{ t }}_{{ r }}[1], x{{ t }}_{{ r }}[1]);
  if quad{{ t }} < SPAN * QUADS { staged[({{ r * quads }}u + quad{{ t }} % QUADS) * PITCH + quad{{ t }} / QUADS] = x{{ t }}_{{ r }}[0]; }
  {% endfor %}
{% endfor %}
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
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) invocation: u32) {
  if workgroup_number(id) >= p_workgroups() { return; }
  let thread = invocation % WORKGROUP_SIZE;
  let tile = tile_of(workgroup_number(id));  // its first row and column
  let column = tile.y + thread / TEAM * 4u;
  let member = thread % TEAM;
  // The first pieces are in flight while the rows are staged, and later ones while those before are summed.
{% if steps > 0 %}
  let pieces0 = load_pieces(column, member);
  {% if steps > 1 %}
  let pieces1 = load_pieces(column, member + TEAM);
  {% endif %}
  stage(tile.x, 0u, thread);
  workgroupBarrier();
  {% for s in range(steps) %}
    {% if s + 2 < steps %}
  let pieces{{ s + 2 }} = load_pieces(column, member + {{ s + 2 }}u * TEAM);
    {% endif %}
  add_pieces(pieces{{ s }}, member + {{ s }}u * TEAM);
  {% endfor %}
  workgroupBarrier();
{% else %}
  var next = load_pieces(column, member);
  for (var first = 0u; first < p_levels().y; first += SPAN) {
    stage(tile.x, first, thread);
    workgroupBarrier();
    for (var place = member; place < min(SPAN, p_levels().y - first); place += TEAM) {
      let pieces = next;
      if first + place + TEAM < p_levels().y { next = load_pieces(column, first + place + TEAM); }
      add_pieces(pieces, place);
    }
    workgroupBarrier();
  }
{% endif %}

  // The totals are added up in two steps.
{% for r in range(rows) %}
  staged[{{ r }}u * WORKGROUP_SIZE + thread] = sums[{{ r }}];
{% endfor %}
{% if normed %}
  staged[SQUARES + thread] = squares;
{% endif %}
  workgroupBarrier();
{% if normed %}
  if thread < 16u { staged[SQUARES + thread] = vec4f(){% for i in range(quotient(workgroup_size, 16)) %} + staged[SQUARES + thread + {{ 16 * i }}u]{% endfor %}; }
{% endif %}
{% if team > adders %}
  if member < {{ adders }}u {
  {% for r in range(rows) %}
    staged[{{ r }}u * WORKGROUP_SIZE + thread] = sums[{{ r }}]{% for i in range(quotient(team, adders) - 1) %} + staged[{{ r }}u * WORKGROUP_SIZE + thread + {{ adders * (i + 1) }}u]{% endfor %};
  {% endfor %}
  }
{% endif %}
  workgroupBarrier();
  if member >= {{ rows }}u { return; }
  var total = vec4f(){% for i in range(adders) %} + staged[member * WORKGROUP_SIZE + thread - member + {{ i }}u]{% endfor %};
{% if normed %}
  total *= inverseSqrt((0.0{% for i in range(16) %} + staged[SQUARES + {{ i }}u][member]{% endfor %}) / f32(p_depth()) + bitcast<f32>(p_epsilon()));
{% endif %}
  store(tile.x + member, column, total);
}
