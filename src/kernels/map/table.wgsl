{# A costly function of one byte. Each workgroup computes it for all 256 bytes, and then only looks it up. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% set map = entry %}
{% include "map/function.wgsl" %}
{% set map = bytes %}
{% include "map/function.wgsl" %}
{% set word_lanes = entry.word_lanes %}

var<workgroup> entries: array<u32, 256>;

fn prepare(thread: u32) {
  for (var byte = thread; byte < 256u; byte += WORKGROUP_SIZE) {
    entries[byte] = entry(0u, array(byte))[0] & first_bytes({{ entry.size }});
  }
  workgroupBarrier();
}

fn compute(index: u32) -> Chunk {
  let words = bytes(index);
  return Chunk(
{% for w in range(quotient(bytes.lanes, word_lanes)) %}
    0u{% for k in range(word_lanes) %}{% set l = w * word_lanes + k %} | (entries[(words[{{ quotient(l, 4) }}] >> {{ 8 * (l % 4) }}u) & 0xffu] << {{ 8 * entry.size * k }}u){% endfor %},
{% endfor %}
  );
}

{% include "common/flat_output.wgsl" %}
