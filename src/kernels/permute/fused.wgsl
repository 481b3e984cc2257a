{# The maps that are fused into a permutation's loads and stores, if any are. #}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% if exists("before_moving") %}
  {% set map = before_moving %}
  {% include "map/function.wgsl" %}
{% endif %}
{% if exists("after_moving") %}
  {% set map = after_moving %}
  {% include "map/function.wgsl" %}
{% endif %}
