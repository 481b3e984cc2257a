{# Divisors and index maps. Division by a parameter is dear, so the host supplies a reciprocal. #}
{% for d in divisors %}
fn over_{{ d.name }}(n: u32) -> u32 {
  {% if d.small %}
  let r = p_{{ d.name }}_reciprocal();
  return (n * r.x) >> r.y;
  {% else if baked %}
  return n / p_{{ d.name }}();
  {% else %}
  return divide(n, p_{{ d.name }}_reciprocal());
  {% endif %}
}
{% endfor %}
{% if not baked %}

// The high word of 2n times a reciprocal given as two halves, then its shift. WGSL has no wide product.
fn divide(n: u32, reciprocal: vec3u) -> u32 {
  let low = (n << 1u) & 0xffffu;
  let high = n >> 15u;
  let a = high * reciprocal.x + ((low * reciprocal.x) >> 16u);
  let b = low * reciprocal.y + (a & 0xffffu);
  return (high * reciprocal.y + (a >> 16u) + (b >> 16u)) >> reciprocal.z;
}
{% endif %}
{% for m in maps %}

fn {{ m.name }}(index: u32) -> {{ vector(m.size) }} {
  var sum = p_{{ m.name }}_origin() + index * p_{{ m.name }}_step0();
  {% for i in range(m.carries) %}
  sum += over_{{ m.name }}_volume{{ i + 1 }}(index) * p_{{ m.name }}_step{{ i + 1 }}();
  {% endfor %}
  return sum;
}
{% endfor %}
