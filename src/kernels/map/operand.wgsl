{# NAME_load(index) gives operand `o` for the chunk that starts at a flat index, packed as in memory. #}
alias {{ o.name }}_Words = array<u32, {{ o.words }}>;

{% if o.mode == "in_place" %}
fn {{ o.name }}_load(index: u32) -> {{ o.name }}_Words {
  return output_read(index);
}
{% else if o.mode == "gather" %}
fn {{ o.name }}_load(index: u32) -> {{ o.name }}_Words {
  var words = {{ o.name }}_Words();
  {% for l in range(lanes) %}
  words[{{ quotient(l, o.word_lanes) }}] |= ({{ o.name }}_read({{ o.name }}_address(index + {{ l }}u))[0] & first_bytes({{ o.size }})) << {{ 8 * o.size * (l % o.word_lanes) }}u;
  {% endfor %}
  return words;
}
{% else %}
// A chunk's worth of a row, from element `phase` of block `block` on. The block may lie before the row.
fn {{ o.name }}_run(row: u32, block: u32, phase: u32) -> {{ o.name }}_Words {
  let address = {{ o.name }}_row(row) + block * p_{{ o.name }}_stride();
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
  return {{ o.name }}_Words({% for w in range(o.words) %}words[{{ w }}], {% endfor %});
}

fn {{ o.name }}_load(index: u32) -> {{ o.name }}_Words {
  let blocks = index / {{ o.period }}u;
  let phase = index - blocks * {{ o.period }}u;
  {% if o.rows %}
  let row = over_{{ o.name }}_blocks(blocks);
  let block = blocks - row * p_{{ o.name }}_blocks();
  var words = {{ o.name }}_run(row, block, phase);
    {% if o.crossing %}
  let left = (p_{{ o.name }}_blocks() - block) * {{ o.period }}u - phase;
  if left < {{ lanes }}u {
    let next = {{ o.name }}_run(row + 1u, block - p_{{ o.name }}_blocks(), phase);
      {% for w in range(o.words) %}
        {% if o.size == 4 %}
    words[{{ w }}] = select(next[{{ w }}], words[{{ w }}], left > {{ w }}u);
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

