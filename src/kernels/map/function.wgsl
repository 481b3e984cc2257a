{# NAME(index) gives the words of expression `map` for the chunk that starts at a flat index. One that only moves
   bits is evaluated a word at a time, any other a lane at a time. #}
{% for g in map.guards %}
// A bit for each lane that is inside a window.
fn {{ g.name }}(index: u32) -> u32 {
  let period = p_{{ g.name }}_period();
  {% if g.repeats %}
  return p_{{ g.name }}_pattern() >> (index - over_{{ g.name }}_period(index) * period);
  {% else if map.in_runs %}
  let span = p_{{ g.name }}_span() - (index - over_{{ g.name }}_period(index) * period);
  return lanes_between(vec2i(span)){% if g.wraps %} | lanes_between(vec2i(span + period)){% endif %};
  {% else %}
  var inside = 0u;
  for (var lane = 0u; lane < {{ map.lanes }}u; lane++) {
    let phase = index + lane - over_{{ g.name }}_period(index + lane) * period;
    inside |= u32(phase >= p_{{ g.name }}_span().x && phase < p_{{ g.name }}_span().y) << lane;
  }
  return inside;
  {% endif %}
}

{% endfor %}
{% for o in map.operands %}
{% include "map/operand.wgsl" %}
{% endfor %}
{% if map.by_words %}
// A condition has a byte for each lane, from the word's low end.
fn {{ map.name }}_select(condition: u32, if_true: u32, if_false: u32) -> u32 {
  {% if map.word_lanes == 1 %}
  return select(if_false, if_true, (condition & 0xffu) != 0u);
  {% else if map.word_lanes == 2 %}
  let mask = select(0u, 0xffffu, (condition & 0xffu) != 0u) | select(0u, 0xffff0000u, (condition & 0xff00u) != 0u);
  return blend(if_false, if_true, mask);
  {% else %}
  let nonzero = (((condition & 0x7f7f7f7fu) + 0x7f7f7f7fu) | condition) & 0x80808080u;
  return blend(if_false, if_true, (nonzero >> 7u) * 0xffu);
  {% endif %}
}

// The same for a condition with a bit for each lane.
fn {{ map.name }}_select_bits(bits: u32, if_true: u32, if_false: u32) -> u32 {
  {% if map.word_lanes == 1 %}
  return select(if_false, if_true, (bits & 1u) != 0u);
  {% else if map.word_lanes == 2 %}
  return blend(if_false, if_true, (((bits & 3u) * 0x8001u) & 0x10001u) * 0xffffu);
  {% else %}
  return blend(if_false, if_true, (((bits & 15u) * 0x204081u) & 0x1010101u) * 0xffu);
  {% endif %}
}
{% else %}
// Each operand comes as the word or two that hold the lane. Floats go from step to step as through `opaque`, each
// with a zero of its own, so that no compiler can tell that two are equal.
fn {{ map.name }}_lane(lane: u32, {% for o in map.operands %}x{{ loop.index }}: {% if o.size == 8 %}vec2u{% else %}u32{% endif %}, {% endfor %}) -> {{ map.type }} {
  {% for line in map.lines %}
    {% if existsIn(line, "operand") %}
  let v{{ loop.index }} = {{ line.call }}(x{{ line.operand }}{% if existsIn(line, "opaque") %} + {{ loop.index1 }}u * opaque_zero(){% endif %}, lane % {{ at(at(map.operands, line.operand), "word_lanes") }}u);
    {% else if existsIn(line, "opaque") %}
  let v{{ loop.index }} = bitcast<f32>(bitcast<u32>(v{{ line.values.0 }}) + {{ loop.index1 }}u * opaque_zero());
    {% else %}
  let v{{ loop.index }} = {{ line.call }}(v{{ join(line.values, ", v") }});
    {% endif %}
  {% endfor %}
  return v{{ map.result }};
}
{% endif %}

fn {{ map.name }}(index: u32{% if map.given_words > 0 %}, given: array<u32, {{ map.given_words }}>{% endif %}) -> array<u32, {{ map.words }}> {
{% for g in map.guards %}
  let inside{{ loop.index }} = {{ g.name }}(index) & ((1u << {{ map.lanes }}u) - 1u);
{% endfor %}
{% if map.by_words %}
  {% for line in map.lines %}
    {% if line.kind == "fetch" %}
      {% set o = at(map.operands, line.operand) %}
      {% set name = "v" + text(line.step) %}
      {% set skips = line.skips %}
      {% include "map/fetch.wgsl" %}
    {% else if line.kind == "select" %}
  var v{{ line.step }} = v{{ line.if_false }};
      {% for w in range(map.words) %}
        {% set l = w * map.word_lanes %}
  v{{ line.step }}[{{ w }}] = {{ map.name }}_select(v{{ line.condition }}[{{ quotient(l, 4) }}] >> {{ 8 * (l % 4) }}u, v{{ line.if_true }}[{{ w }}], v{{ line.step }}[{{ w }}]);
      {% endfor %}
    {% else if line.kind == "enter" %}
  var v{{ line.step }} = v{{ line.if_false }};
  let lanes{{ line.step }} = inside{{ join(at(at(map.operands, line.guard), "guards"), " & inside") }};
  if lanes{{ line.step }} != 0u {
    {% else %}
      {% for w in range(map.words) %}
  v{{ line.step }}[{{ w }}] = {{ map.name }}_select_bits(lanes{{ line.step }} >> {{ w * map.word_lanes }}u, v{{ line.if_true }}[{{ w }}], v{{ line.step }}[{{ w }}]);
      {% endfor %}
  }
    {% endif %}
  {% endfor %}
  return v{{ map.result }};
{% else %}
  {% for o in map.operands %}
    {% set name = "x" + text(loop.index) %}
    {% set skips = length(o.guards) > 0 %}
    {% include "map/fetch.wgsl" %}
  {% endfor %}
  {% if map.in_turn %}
  // The opaque zero keeps the loop from being unrolled.
  var y = array<{{ map.type }}, {{ map.lanes }}>();
  for (var l = opaque_zero(); l < {{ map.lanes }}u; l++) {
    y[l] = {{ map.name }}_lane(l, {% for o in map.operands %}{% if o.size == 8 %}vec2u(x{{ loop.index }}[2u * l], x{{ loop.index }}[2u * l + 1u]){% else %}x{{ loop.index }}[l / {{ o.word_lanes }}u]{% endif %}, {% endfor %});
  }
  {% endif %}
  {% for l in range(map.lanes) %}
    {% if map.in_turn %}
  let y{{ l }} = y[{{ l }}];
    {% else %}
  let y{{ l }} = {{ map.name }}_lane({{ l }}u, {% for o in map.operands %}{% if o.size == 8 %}vec2u(x{{ loop.index }}[{{ 2 * l }}], x{{ loop.index }}[{{ 2 * l + 1 }}]){% else %}x{{ loop.index }}[{{ quotient(l, o.word_lanes) }}]{% endif %}, {% endfor %});
    {% endif %}
  {% endfor %}
  return array(
  {% for w in range(map.words) %}
    {% if map.size == 8 %}
    y{{ quotient(w, 2) }}[{{ w % 2 }}],
    {% else %}
    pack_{{ map.format }}({% for k in range(map.word_lanes) %}y{{ (w * map.word_lanes + k) % map.lanes }}, {% endfor %}),
    {% endif %}
  {% endfor %}
  );
{% endif %}
}

