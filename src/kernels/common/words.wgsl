{# Readers and shuffles. A read may stray a little outside its operand, for lanes that are then dropped:
   WebGPU keeps such a read inside the buffer. #}
{% for r in readers %}

fn {{ r.name }}_read(address: u32) -> array<u32, {{ r.words }}> {
  // Signed, so that a read which starts just before the binding still finds its later words.
  let first = u32(i32(address) >> {{ 2 + quotient(r.load_words, 2) }}u);
  {% for i in range(r.loads) %}
  let v{{ i }} = {{ r.name }}[first + {{ i }}u];
  {% endfor %}
  return array(
  {% for i in range(r.words) %}
    {% if r.shifted %}
    funnel(v{{ i }}, {% if i + 1 < r.loads %}v{{ i + 1 }}{% else %}0u{% endif %}, (address & 3u) * 8u),
    {% else if r.load_words == 1 %}
    v{{ i }},
    {% else %}
    v{{ quotient(i, r.load_words) }}[{{ i % r.load_words }}],
    {% endif %}
  {% endfor %}
  );
}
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
