{# Declares `name`, the words of operand `o`. With `skips`, a chunk outside its window loads nothing. #}
{% if o.mode == "given" %}
  let {{ name }} = given;
{% else if o.mode == "guard" %}
  let {{ name }} = {{ o.name }}_spread(inside{{ join(o.guards, " & inside") }});
{% else if skips %}
  var {{ name }} = {{ o.name }}_Words();
  if (inside{{ join(o.guards, " & inside") }}) != 0u { {{ name }} = {{ o.name }}_load(index); }
{% else %}
  let {{ name }} = {{ o.name }}_load(index);
{% endif %}
