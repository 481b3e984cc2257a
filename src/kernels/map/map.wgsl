{# An expression, written to a dense output. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% set map = body %}
{% include "map/function.wgsl" %}
{% include "common/flat_output.wgsl" %}
