{# Readers and shuffles. A reader of words may be given any address, as for lanes that are then dropped: each load is
   held inside the binding, since WGSL promises nothing for one that is not. A reader of floats must not. #}
{% for r in readers %}

alias {{ r.name }}_Raw = array<{{ vector(r.load_words) }}, {{ r.loads }}>;

fn {{ r.name }}_fetch(address: u32) -> {{ r.name }}_Raw {
  // Signed, so that a read which starts just before the binding still finds its later words.
  let first = u32(i32(address) >> {{ 2 + quotient(r.load_words, 2) }}u);
  let last = arrayLength(&{{ r.binding }}) - 1u;
  return array({% for i in range(r.loads) %}{{ r.binding }}[min(first + {{ i }}u, last)], {% endfor %});
}

fn {{ r.name }}_align(raw: {{ r.name }}_Raw, address: u32) -> array<u32, {{ r.words }}> {
  return array(
  {% for i in range(r.words) %}
    {% if r.shifted %}
    funnel(raw[{{ i }}], {% if i + 1 < r.loads %}raw[{{ i + 1 }}]{% else %}0u{% endif %}, (address & 3u) * 8u),
    {% else if r.load_words == 1 %}
    raw[{{ i }}],
    {% else %}
    raw[{{ quotient(i, r.load_words) }}][{{ i % r.load_words }}],
    {% endif %}
  {% endfor %}
  );
}

fn {{ r.name }}_read(address: u32) -> array<u32, {{ r.words }}> {
  return {{ r.name }}_align({{ r.name }}_fetch(address), address);
}
{% endfor %}
{% for r in float_readers %}

  {% if r.native %}
alias {{ r.name }}_Held = f16;
fn {{ r.name }}_hold(address: u32) -> f16 { return {{ r.name }}[address / 2u]; }
fn {{ r.name }}_value(held: f16) -> f32 { return f32(held); }
  {% else if r.size == 4 %}
alias {{ r.name }}_Held = u32;
fn {{ r.name }}_hold(address: u32) -> u32 { return {{ r.name }}[address / 4u]; }
fn {{ r.name }}_value(held: u32) -> f32 { return lane_{{ r.format }}(held, 0u); }
  {% else %}
// A word, and the bit at which the element starts.
alias {{ r.name }}_Held = vec2u;
fn {{ r.name }}_hold(address: u32) -> vec2u { return vec2u({{ r.name }}[address / 4u], address % 4u * 8u); }
fn {{ r.name }}_value(held: vec2u) -> f32 { return lane_{{ r.format }}(held.x >> held.y, 0u); }
  {% endif %}
{% endfor %}
{% if length(shuffles) > 0 %}

fn field(word: u32, right: u32, mask: u32) -> u32 {
  return (word >> right) & mask;
}
{% endif %}
{% for s in shuffles %}

fn {{ s.name }}(s: array<array<u32, {{ s.source_words }}>, {{ s.sources }}>) -> array<u32, {{ length(s.words) }}> {
  return array(
  {% for terms in s.words %}
    {{ "" }}{% for t in terms %}{% if not loop.is_first %} + {% endif %}field(s[{{ t.0 }}][{{ t.1 }}], {{ t.2 }}u, {{ t.3 }}u) * {{ t.4 }}u{% endfor %},
  {% endfor %}
  );
}
{% endfor %}
