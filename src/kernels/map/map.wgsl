{# An expression over views. One that only moves bits is evaluated a word at a time, any other a lane at a time. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}

{% for o in operands %}
{% include "map/operand.wgsl" %}
{% endfor %}
{% if moves_bits %}
alias Value = u32;

// A condition has a byte for each lane, from the word's low end.
fn op_select(condition: Value, if_true: Value, if_false: Value) -> Value {
  {% if word_lanes == 1 %}
  return select(if_false, if_true, (condition & 0xffu) != 0u);
  {% else if word_lanes == 2 %}
  let mask = select(0u, 0xffffu, (condition & 0xffu) != 0u) | select(0u, 0xffff0000u, (condition & 0xff00u) != 0u);
  return blend(if_false, if_true, mask);
  {% else %}
  let nonzero = (((condition & 0x7f7f7f7fu) + 0x7f7f7f7fu) | condition) & 0x80808080u;
  return blend(if_false, if_true, (nonzero >> 7u) * 0xffu);
  {% endif %}
}
{% else %}
alias Value = f32;

fn op_add(a: Value, b: Value) -> Value { return a + b; }
fn op_select(condition: Value, if_true: Value, if_false: Value) -> Value { return select(if_false, if_true, condition != 0.0); }
{% endif %}

fn evaluate({% for o in operands %}x{{ loop.index }}: Value, {% endfor %}) -> Value {
{% for step in steps %}
  {% if step.kind == "load" %}
  let v{{ loop.index }} = x{{ step.arguments.0 }};
  {% else %}
  let v{{ loop.index }} = op_{{ step.kind }}(v{{ join(step.arguments, ", v") }});
  {% endif %}
{% endfor %}
  return v{{ length(steps) - 1 }};
}

fn compute(index: u32) -> Chunk {
{% for o in operands %}
  let x{{ loop.index }} = {{ o.name }}_load(index);
{% endfor %}
  return Chunk(
{% for w in range(chunk_words) %}
  {% if moves_bits %}
    {% set l = w * word_lanes %}
    evaluate({% for o in operands %}x{{ loop.index }}[{{ quotient(l, o.word_lanes) }}] >> {{ 8 * o.size * (l % o.word_lanes) }}u, {% endfor %}),
  {% else %}
    pack_{{ output_format }}(
    {% for k in range(word_lanes) %}
      {% set l = w * word_lanes + k %}
      evaluate({% for o in operands %}lane_{{ o.format }}(x{{ loop.index }}[{{ quotient(l, o.word_lanes) }}], {{ l % o.word_lanes }}u), {% endfor %}),
    {% endfor %}
    ),
  {% endif %}
{% endfor %}
  );
}

{% include "common/flat_output.wgsl" %}
