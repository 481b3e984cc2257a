{# Filters straight from the input, one axis inside another. `shared_lanes` neighbouring channels go together:
   a whole chunk of them, or one. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "resample/axes.wgsl" %}
{% include "resample/output.wgsl" %}

alias Lanes = array<Number, {{ shared_lanes }}>;

fn sample0(place: Place, address: u32) -> Lanes {
  let words = input_read(address);
  return Lanes(
{% for l in range(shared_lanes) %}
    {{ input_element }}(words[{{ quotient(l, input_lanes) }}], {{ l % input_lanes }}u),
{% endfor %}
  );
}
{% if not nearest %}

fn add_scaled(sum: Lanes, weight: f32, value: Lanes) -> Lanes {
  return Lanes({% for l in range(shared_lanes) %}fma(weight, value[{{ l }}], sum[{{ l }}]), {% endfor %});
}
{% endif %}
{% for f in filters %}

fn sample{{ loop.index1 }}(place: Place, address: u32) -> Lanes {
  {% set inner = loop.index %}
  {% if f.held == 1 or (f.held > 0 and (unrolled or loop.is_first)) %}
  let taps = tap_quad(p_{{ f.name }}_table(), place.{{ f.name }}, 0u, {{ f.held <= 2 }});
  let addresses = address + taps.inputs * p_{{ f.name }}_stride();
    {% if nearest %}
  return sample{{ inner }}(place, addresses.x);
    {% else %}
  var sum = Lanes();
      {% for t in range(f.held) %}
  sum = add_scaled(sum, taps.weights[{{ t }}], sample{{ inner }}(place, addresses[{{ t }}]));
      {% endfor %}
  return sum;
    {% endif %}
  {% else %}
  var sum = Lanes();
  for (var tap = 0u; tap < p_{{ f.name }}_taps(); tap++) {
    let own = one_tap(p_{{ f.name }}_table(), place.{{ f.name }}, tap, {{ f.held == 2 }});
    sum = add_scaled(sum, own.weight, sample{{ inner }}(place, address + own.input * p_{{ f.name }}_stride()));
  }
  return sum;
  {% endif %}
}
{% endfor %}

// The lanes from flat index `index` on, taken from the pixel that holds lane `lane`.
fn resample(index: u32, lane: u32) -> Lanes {
  let place = locate(index + lane);
{% if cropped %}
  if !place.inside { return Lanes({% for l in range(shared_lanes) %}fill(index + {{ l }}u), {% endfor %}); }
{% endif %}
  return sample{{ length(filters) }}(place, place.address - lane * {{ input_size }}u);
}

fn pack_chunk(index: u32, values: array<Number, {{ output.lanes }}>) -> Chunk {
  return Chunk(
{% for w in range(output.words) %}
    pack_output(index + {{ w * output_lanes }}u, {% for k in range(output_lanes) %}values[{{ w * output_lanes + k }}], {% endfor %}),
{% endfor %}
  );
}

fn compute(index: u32) -> Chunk {
{% if shared_lanes == 1 %}
  var words = pack_chunk(index, array({% for l in range(output.lanes) %}resample(index + {{ l }}u, 0u)[0], {% endfor %}));
{% else %}
  var words = pack_chunk(index, resample(index, 0u));
{% endif %}
{% if crossing %}
  let left = p_channels() - locate(index).innermost;
  if left < {{ output.lanes }}u {
    let next = pack_chunk(index, resample(index, left));
  {% for w in range(output.words) %}
    words[{{ w }}] = blend(next[{{ w }}], words[{{ w }}], first_bytes(i32(left) * {{ quotient(4, output_lanes) }} - {{ 4 * w }}));
  {% endfor %}
  }
{% endif %}
{% if accumulate %}
  let held = output_read(index);
  {% for w in range(output.words) %}
  words[{{ w }}] = bitcast<u32>(bitcast<f32>(words[{{ w }}]) + bitcast<f32>(held[{{ w }}]));
  {% endfor %}
{% endif %}
  return words;
}

{% include "common/flat_output.wgsl" %}
