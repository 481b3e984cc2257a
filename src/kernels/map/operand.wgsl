{# NAME_load(index) gives operand `o` for the chunk that starts at a flat index, packed as in memory. #}
alias {{ o.name }}_Words = array<u32, {{ o.words }}>;

{% if existsIn(o, "index_size") %}
// From the addresses of an element and of its index: the address to read, and a mask that is zero if the index is
// out of range.
fn {{ o.name }}_place(addresses: vec2u) -> vec2u {
  let words = {{ o.name }}_index_read(addresses.y);
  let index = {% if o.index_size == 8 %}vec2u(words[0], words[1]){% else %}widen_i32(words[0]){% endif %};
  let choice = plus64(index, select(p_{{ o.name }}_shifts().xy, p_{{ o.name }}_shifts().zw, negative64(index)));
  let mask = select(0u, 0xffffffffu, choice.y == 0u && choice.x < p_{{ o.name }}_choices().x);
  return vec2u(addresses.x + (choice.x & mask) * p_{{ o.name }}_choices().y, mask);
}

{% else if o.mode == "gather" or o.mode == "runs" %}
fn {{ o.name }}_place(address: u32) -> vec2u { return vec2u(address, 0xffffffffu); }

{% endif %}
{% if o.mode == "in_place" %}
fn {{ o.name }}_load(index: u32) -> {{ o.name }}_Words {
  return output_read(index);
}
{% else if o.mode == "constant" %}
fn {{ o.name }}_load(index: u32) -> {{ o.name }}_Words {
  let value = p_{{ o.name }}_value();
  {% if o.halves %}
  let pair = select(value, value.yx, ((index * {{ quotient(o.size, 4) }}u) & 1u) == 1u);
  {% endif %}
  return array({% for w in range(o.words) %}{% if o.halves %}pair[{{ w % 2 }}]{% else %}value{% endif %}, {% endfor %});
}
{% else if o.mode == "coordinate" %}
fn {{ o.name }}_load(index: u32) -> {{ o.name }}_Words {
  {% for l in range(map.lanes) %}
  let at{{ l }} = plus64(p_{{ o.name }}_first(), widen_i32({{ o.name }}_address(index + {{ l }}u)));
  {% endfor %}
  return array({% for l in range(map.lanes) %}at{{ l }}.x, {% if o.size == 8 %}at{{ l }}.y, {% endif %}{% endfor %});
}
{% else if o.mode == "guard" %}
// A byte for each bit.
fn {{ o.name }}_spread(inside: u32) -> {{ o.name }}_Words {
  return array({% for w in range(o.words) %}(((inside >> {{ 4 * w }}u) & 15u) * 0x204081u) & 0x1010101u, {% endfor %});
}
{% else if o.mode == "gather" %}
fn {{ o.name }}_load(index: u32) -> {{ o.name }}_Words {
  var words = {{ o.name }}_Words();
  {% for l in range(map.lanes) %}
  let place{{ l }} = {{ o.name }}_place({{ o.name }}_address(index + {{ l }}u));
  let read{{ l }} = {{ o.name }}_read(place{{ l }}.x);
    {% if o.size == 8 %}
  words[{{ 2 * l }}] = read{{ l }}[0] & place{{ l }}.y;
  words[{{ 2 * l + 1 }}] = read{{ l }}[1] & place{{ l }}.y;
    {% else %}
  words[{{ quotient(l, o.word_lanes) }}] |= (read{{ l }}[0] & place{{ l }}.y & first_bytes({{ o.size }})) << {{ 8 * o.size * (l % o.word_lanes) }}u;
    {% endif %}
  {% endfor %}
  return words;
}
{% else if o.mode == "runs" %}
// A chunk's worth of a row, from element `phase` of block `block` on. The block may lie before the row.
fn {{ o.name }}_run(row: u32, block: u32, phase: u32) -> {{ o.name }}_Words {
  let place = {{ o.name }}_place({{ o.name }}_row(row));
  let address = place.x + block * p_{{ o.name }}_stride();
  var words = {{ o.name }}_arrange(array(
    {{ o.name }}_read(address),
  {% for s in range(o.streams - 1) %}
    {{ o.name }}_read(address + p_{{ o.name }}_stream{{ s + 1 }}()),
  {% endfor %}
  ));
  {% if o.phased %}
  // The arrangement starts at a block. Shift it by selections, since indexing would spill the registers.
  let skipped = phase * {{ o.size }}u;
    {% for skip in o.word_skips %}
      {% for w in range(o.arranged_words - skip) %}
  words[{{ w }}] = select(words[{{ w }}], words[{{ w + skip }}], (skipped & {{ 4 * skip }}u) != 0u);
      {% endfor %}
    {% endfor %}
    {% if o.size < 4 %}
      {% for w in range(o.words) %}
  words[{{ w }}] = funnel(words[{{ w }}], {% if w + 1 < o.arranged_words %}words[{{ w + 1 }}]{% else %}0u{% endif %}, (skipped & 3u) * 8u);
      {% endfor %}
    {% endif %}
  {% endif %}
  return {{ o.name }}_Words({% for w in range(o.words) %}words[{{ w }}] & place.y, {% endfor %});
}

fn {{ o.name }}_load(index: u32) -> {{ o.name }}_Words {
  let blocks = index / {{ o.period }}u;
  let phase = index - blocks * {{ o.period }}u;
  {% if o.rows %}
  let row = over_{{ o.name }}_blocks(blocks);
  let block = blocks - row * p_{{ o.name }}_blocks();
    {% if o.one_row %}
  // Past the window, only the next row's lanes count.
  let ahead = u32(block * {{ o.period }}u + phase >= p_{{ o.name }}_window_end());
  let words = {{ o.name }}_run(row + ahead, block - ahead * p_{{ o.name }}_blocks(), phase);
    {% else %}
  var words = {{ o.name }}_run(row, block, phase);
    {% endif %}
    {% if o.crossing and not o.one_row %}
  let left = (p_{{ o.name }}_blocks() - block) * {{ o.period }}u - phase;
  if left < {{ map.lanes }}u {
    let next = {{ o.name }}_run(row + 1u, block - p_{{ o.name }}_blocks(), phase);
      {% for w in range(o.words) %}
        {% if o.size >= 4 %}
    words[{{ w }}] = select(next[{{ w }}], words[{{ w }}], left > {{ quotient(4 * w, o.size) }}u);
        {% else %}
    words[{{ w }}] = blend(next[{{ w }}], words[{{ w }}], first_bytes(i32(left) * {{ o.size }} - {{ 4 * w }}));
        {% endif %}
      {% endfor %}
  }
    {% endif %}
  return words;
  {% else %}
  return {{ o.name }}_run(0u, blocks, phase);
  {% endif %}
}
{% endif %}

