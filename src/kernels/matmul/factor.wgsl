{# Brings factor `f` from memory to the workgroup, as float32 with four of its lines (rows of a, columns of b) to a
   vector. An invocation takes blocks of four lines: one load if they lie side by side, and else a load from each.
   Loading and staging are apart, so that a tile's loads are in flight while the tile before is summed. #}
{% set n = f.name %}
{% set loads = 4 %}
{% if f.across %}{% set loads = 1 %}{% endif %}
{% set bytes = f.width * f.size %}
// An address, and after it the coordinates that have bounds.
alias {{ n }}_Place = {{ vector(1 + f.bounds) }};
alias {{ n }}_Raw = {% if f.width == 1 %}{{ n }}_Held{% else %}{{ vector(quotient(bytes, 4)) }}{% endif %};
var<private> {{ n }}_places: array<{{ n }}_Place, {{ f.turns * loads }}>;
var<private> {{ n }}_loaded: array<{{ n }}_Raw, {{ f.turns * loads * f.taps }}>;

// The line of the tile that is lane `l` of a group.
fn {{ n }}_member(group: u32, l: u32) -> u32 {
  return {% if f.spread %}group + l * {{ f.groups }}u{% else %}4u * group + l{% endif %};
}

// A block's group of lines and its depth in the tile. Neighbouring invocations take what lies together in memory.
fn {{ n }}_block(number: u32) -> vec2u {
{% if f.along_depth %}
  let deep = TILE_DEPTH / {{ f.depth }}u;
  return vec2u(number / deep % {{ f.groups }}u, number % deep * {{ f.depth }}u);
{% else %}
  return vec2u(number % {{ f.groups }}u, number / {{ f.groups }}u * {{ f.depth }}u % TILE_DEPTH);
{% endif %}
}

// Lines past the last repeat it. Their sums are never stored.
fn {{ n }}_start(thread: u32, batch: u32, first: u32) {
{% for t in range(f.turns) %}
  {% for l in range(loads) %}
  {{ n }}_places[{{ t * loads + l }}] = {{ n }}_batch(batch) + {{ n }}_line(min(first + {{ n }}_member({{ n }}_block(thread + {{ t }}u * WORKGROUP_SIZE).x, {{ l }}u), p_{{ n }}_lines() - {{ quotient(4, loads) }}u));
  {% endfor %}
{% endfor %}
}

fn {{ n }}_fetch(place: {{ n }}_Place, wanted: bool) -> {{ n }}_Raw {
{% if f.bounds > 0 %}
  let address = place.x;
  let inside = wanted & all(place.{{ at(["y", "yz", "yzw"], f.bounds - 1) }} < p_{{ n }}_bounds());
{% else %}
  let address = place;
  let inside = wanted;
{% endif %}
  var raw = {{ n }}_Raw();
  if inside { raw = {% if f.width == 1 %}{{ n }}_hold(address){% else %}{{ n }}[address / {{ bytes }}u]{% endif %}; }
  return raw;
}

fn {{ n }}_element(raw: {{ n }}_Raw, k: u32) -> f32 {
{% if f.width == 1 %}
  return {{ n }}_value(raw);
{% else if bytes == 4 %}
  return lane_{{ f.format }}(raw, k);
{% else %}
  return lane_{{ f.format }}(raw[k / {{ quotient(4, f.size) }}u], k % {{ quotient(4, f.size) }}u);
{% endif %}
}

// Invocations that have no block repeat the loads of others, which is quicker than a branch unless there are many.
fn {{ n }}_load(thread: u32, depth: u32) {
{% for t in range(f.turns) %}
  {% if f.blocks < (t + 1) * workgroup_size and f.taps > 1 %}
  if thread >= {{ f.blocks - t * workgroup_size }}u { return; }
  {% endif %}
  let k{{ t }} = depth + {{ n }}_block(thread + {{ t }}u * WORKGROUP_SIZE).y;
  let wanted{{ t }} = {% if f.ragged %}k{{ t }} < p_{{ n }}_terms(){% else %}true{% endif %};
  let deep{{ t }} = {{ n }}_depth(k{{ t }});
  {% for tap in range(f.taps) %}
    {% for l in range(loads) %}
  {{ n }}_loaded[{{ (t * f.taps + tap) * loads + l }}] = {{ n }}_fetch({{ n }}_places[{{ t * loads + l }}] + deep{{ t }}{% if tap > 0 %} + {{ tap }}u * p_{{ n }}_tap(){% endif %}, wanted{{ t }});
    {% endfor %}
  {% endfor %}
{% endfor %}
}

// What is staged of a term's taps. For Winograd's points, the image has four of them and the filter three.
fn {{ n }}_points(v: array<vec4f, {{ f.taps }}>) -> array<vec4f, {{ points }}> {
{% if f.taps == 4 %}
  return array(v[0] - v[2], v[1] + v[2], v[2] - v[1], v[1] - v[3]);
{% else if f.taps == 3 %}
  return array(v[0], 0.5 * (v[0] + v[2] + v[1]), 0.5 * (v[0] + v[2] - v[1]), v[2]);
{% else %}
  return v;
{% endif %}
}

fn {{ n }}_stage(thread: u32, buffer: u32) {
{% for t in range(f.turns) %}
  {% if f.blocks < (t + 1) * workgroup_size %}
  if thread >= {{ f.blocks - t * workgroup_size }}u { return; }
  {% endif %}
  let block{{ t }} = {{ n }}_block(thread + {{ t }}u * WORKGROUP_SIZE);
  {% for k in range(f.depth) %}
  let points{{ t }}_{{ k }} = {{ n }}_points(array(
    {% for tap in range(f.taps) %}
      {% set first = (t * f.taps + tap) * loads %}
    vec4f({% for l in range(4) %}{{ n }}_element({% if f.across %}{{ n }}_loaded[{{ first }}], {{ l }}u{% else %}{{ n }}_loaded[{{ first + l }}], {{ k }}u{% endif %}), {% endfor %}),
    {% endfor %}
  ));
    {% for p in range(points) %}
  {{ n }}_put(buffer, {{ p }}u, block{{ t }}.y + {{ k }}u, block{{ t }}.x, Four(points{{ t }}_{{ k }}[{{ p }}]));
    {% endfor %}
  {% endfor %}
{% endfor %}
}
