{# pack_output(index, ...) makes the output's word that starts at a flat index, from its resampled elements. #}
{% if exists("after") %}
  {% include "map/libraries.wgsl" %}
  {% set map = after %}
  {% include "map/function.wgsl" %}
{% endif %}
fn pack_output(index: u32, {% for k in range(output_lanes) %}v{{ k }}: Number, {% endfor %}) -> u32 {
  let words = array(
{% for w in range(quotient(output_lanes + packed_lanes - 1, packed_lanes)) %}
    pack_{{ packed_format }}({% for k in range(packed_lanes) %}{% if k < output_lanes %}v{{ w * packed_lanes + k }}{% else %}Number(){% endif %}, {% endfor %}),
{% endfor %}
  );
  return {% if exists("after") %}after_resampling(index, words){% else %}words{% endif %}[0];
}

