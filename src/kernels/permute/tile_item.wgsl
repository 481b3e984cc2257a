fn {{ side.name }}_item(thread: u32, turn: u32) -> vec2u {
{% if side.sets > 0 %}
  let row = over_{{ side.name }}_run_words(thread);
  let idle = select(0u, 0x10000u, row >= {{ side.sets }}u);
  return vec2u(row + idle + turn * {{ side.sets }}u, thread - row * p_{{ side.name }}_run_words());
{% else %}
  let number = thread + turn * WORKGROUP_SIZE;
  let row = over_{{ side.name }}_run_words(number);
  return vec2u(row, number - row * p_{{ side.name }}_run_words());
{% endif %}
}
