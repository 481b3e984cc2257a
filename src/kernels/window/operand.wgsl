{# Loads the lanes of operand `f`, the image or the filters. #}
{% set n = f.name %}
// An address, and after it the coordinates that have bounds.
alias {{ n }}_Place = {{ vector(1 + f.bounds) }};
var<private> {{ n }}_places: array<{{ n }}_Place, {{ f.places }}>;

fn {{ n }}_start(first: u32, offset: {{ n }}_Place) {
{% for l in range(f.places) %}
  {{ n }}_places[{{ l }}] = {{ n }}_rest(min(first + {{ l }}u, p_extents().x - 1u)) + offset;
{% endfor %}
}

fn {{ n }}_inside(place: {{ n }}_Place) -> bool {
  return {% if f.bounds > 0 %}all(place.{{ at(["y", "yz", "yzw"], f.bounds - 1) }} < p_{{ n }}_bounds()){% else %}true{% endif %};
}

{% if f.vectors %}
fn {{ n }}_lanes(offset: {{ n }}_Place, wanted: bool) -> Lanes {
  let place = {{ n }}_places[0] + offset;
  let inside = wanted & {{ n }}_inside(place);
  let raw = {{ n }}[select(0u, place{% if f.bounds > 0 %}.x{% endif %} / {{ 4 * f.size }}u, inside)];
  return select(Lanes(padding()), Lanes(
  {% for l in range(4) %}
    lane_{{ f.format }}(raw{% if f.size > 1 %}[{{ quotient(l * f.size, 4) }}]{% endif %}, {{ l % quotient(4, f.size) }}u),
  {% endfor %}
  ), inside);
}
{% else %}
fn {{ n }}_element(place: {{ n }}_Place, wanted: bool) -> f32 {
  let inside = wanted & {{ n }}_inside(place);
  var held = {{ n }}_Held();
  if inside { held = {{ n }}_hold(place{% if f.bounds > 0 %}.x{% endif %}); }
  return {% if fold == "add" %}{{ n }}_value(held){% else %}select(padding(), {{ n }}_value(held), inside){% endif %};
}

fn {{ n }}_lanes(offset: {{ n }}_Place, wanted: bool) -> Lanes {
  return Lanes({% for l in range(f.places) %}{{ n }}_element({{ n }}_places[{{ l }}] + offset, wanted), {% endfor %});
}
{% endif %}

