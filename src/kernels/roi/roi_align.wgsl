{# An invocation pools one bin of one channel. Vectors hold x first, and then y. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% for map in functions %}
{% include "map/function.wgsl" %}
{% endfor %}

fn pixel(plane: u32, x: u32, y: u32) -> f32 { return bitcast<f32>(image((plane * p_shape().z + y) * p_shape().w + x)[0]); }

// The four pixels around a place, each times its weight. Up to a pixel outside, the image has its edge's values.
fn weighted_at(plane: u32, given: vec2f) -> vec4f {
  let extent = vec2f(p_shape().wz);
  if !all((given >= vec2f(-1.0)) & (given <= extent)) { return vec4f(); }
  let place = clamp(given, vec2f(), extent - 1.0);
  let low = vec2u(place);
  let high = min(low + 1u, p_shape().wz - 1u);
  let far = place - vec2f(low);
  let near = 1.0 - far;
  return vec4f(near.x * near.y, far.x * near.y, near.x * far.y, far.x * far.y) *
      vec4f(pixel(plane, low.x, low.y), pixel(plane, high.x, low.y), pixel(plane, low.x, high.y), pixel(plane, high.x, high.y));
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let index = workgroup_number(id) * WORKGROUP_SIZE + thread;
  if index >= p_count() { return; }
  let bin = bin_of(index);  // its column, row, channel and region
  let words = regions(4u * bin.w);
  let region = bitcast<vec4f>(vec4u(words[0], words[1], words[2], words[3]));
  let size = vec2f(div_f32(region.z, f32(p_bins().x)), div_f32(region.w, f32(p_bins().y)));
  let samples = select(vec2f(f32(p_samples())), ceil(size), p_samples() == 0u);
  let start = region.xy + vec2f(bin.xy) * size;
  let step = size / samples;
  let owner = owners(bin.w)[0];
  // A huge region has far more samples than can meet the image, and the others count as zeros.
  let spaced = p_samples() == 0u;
  let first = select(vec2f(), max(floor((-2.0 - start) / step), vec2f()), spaced);
  let meeting = select(samples, min(samples - first, 2.0 * vec2f(p_shape().wz) + 12.0), spaced);
  let usable = (owner < p_shape().x) & is_finite(region.x + region.y + region.z + region.w) & all(meeting > vec2f());
  let counts = select(vec2u(), vec2u(meeting), usable);
  var result = {% if maximum %}select(0.0, -0x1.fffffep127f, usable & all(meeting == samples)){% else %}0.0{% endif %};
  for (var y = 0u; y < counts.y; y++) {
    for (var x = 0u; x < counts.x; x++) {
      let four = weighted_at(owner * p_shape().y + bin.z, start + (first + vec2f(vec2u(x, y)) + 0.5) * step);
{% if maximum %}
      result = max(result, max(max(four.x, four.y), max(four.z, four.w)));
{% else %}
      result += four.x + four.y + four.z + four.w;
{% endif %}
    }
  }
  output[p_output() + index] = {% if maximum %}result{% else %}select(0.0, result / (samples.x * samples.y), usable){% endif %};
}
