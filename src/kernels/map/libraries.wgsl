{# The functions that expressions call. #}
{% if "floats" in libraries or "casts" in libraries %}
{% include "map/floats.wgsl" %}
{% endif %}
{% if "integers" in libraries or "casts" in libraries %}
{% include "map/integers.wgsl" %}
{% endif %}
{% if "casts" in libraries %}
{% include "map/casts.wgsl" %}
{% endif %}
{% if "fractional_pow" in libraries %}
{% include "map/fractional_pow.wgsl" %}
{% endif %}
{% if "trigonometry" in libraries %}
{% include "map/trigonometry.wgsl" %}
{% endif %}
