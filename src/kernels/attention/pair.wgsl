{# Stores two neighbouring results, which in any float dtype are whole words. #}
fn store_pair(number: u32, pair: vec2f) {
{% if result_format == "float32" %}
  output[p_output() + 2u * number] = bitcast<u32>(pair.x);
  output[p_output() + 2u * number + 1u] = bitcast<u32>(pair.y);
{% else %}
  output[p_output() + number] = pack_{{ result_format }}(pair.x, pair.y);
{% endif %}
}
