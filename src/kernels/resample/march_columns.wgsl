{# Filtering one input row along the columns. `lanes` lists each lane's taps as: lookup, read, lane of the read,
   field of the weight. #}
alias Row = array<Number, {{ length(lanes) }}>;
alias RowWords = array<input_Raw, {{ plane_taps * lookups * reads }}>;

struct ColumnTaps {
  planes: array<OuterTap, {{ plane_taps }}>,
  addresses: array<u32, {{ lookups }}>,
  fields: array<array<vec4u, {{ band_quads }}>, {{ lookups }}>,
}

fn weigh(sum: Number, weight: f32, value: Number, careful: bool) -> Number {
{% if nearest %}
  return select(sum, value, bitcast<u32>(weight) != 0u);
{% else %}
  return select(fma(weight, value, sum), sum, careful && weight == 0.0);
{% endif %}
}

{% if in_runs %}
// The channels that a column owns. A pixel's last run starts `early`, so as to end with it.
struct Run {
  pixel: u32,
  channel: u32,
  early: u32,
}

fn run_of(column: u32) -> Run {
  let pixel = over_pixel_runs(column);
  let in_turn = (column - pixel * p_pixel_runs()) * {{ own_lanes }}u;
  let channel = min(in_turn, p_channels() - {{ own_lanes }}u);
  return Run(pixel, channel, in_turn - channel);
}

{% endif %}
fn look_up(invocation: u32, plane: u32) -> ColumnTaps {
{% if passed %}
  // A row's first invocation computes the row's end.
  let column = select(invocation - 1u, p_columns() - {% if in_runs %}2u{% else %}1u{% endif %}, invocation == 0u);
{% else %}
  let column = invocation;
{% endif %}
  var taps = ColumnTaps();
{% for p in range(plane_taps) %}
  taps.planes[{{ p }}] = outer_tap(plane, {{ p }}u);
{% endfor %}
{% for k in range(lookups) %}
  {
  {% if whole_pixels %}
    let group = column;
    let channel = 0u;
  {% else if in_runs %}
    let group = run_of(column).pixel;
    let channel = run_of(column).channel;
  {% else %}
    let element = u32(max(i32(column * {{ own_lanes }}u) + {{ k * lookup_channels - lead_lanes }}, 0));
    let pixel = over_channels(element);
    let channel = element - pixel * p_channels();
    let group = min(pixel, p_bands().y - 1u);
  {% endif %}
  {% for q in range(band_quads) %}
    taps.fields[{{ k }}][{{ q }}] = table[p_bands().x + {{ q }}u * p_bands().y + group];
  {% endfor %}
    taps.addresses[{{ k }}] = taps.fields[{{ k }}][0].x * p_pixel_stride() + channel * {{ input_size }}u;
  }
{% endfor %}
  return taps;
}

fn read_address(plane: OuterTap, row: u32, lookup: u32, read: u32) -> u32 {
  return plane.address + lookup + row * p_row_stride() + read * p_pixel_stride();
}

// Only loads, so that nothing waits for them until the row is filtered.
fn fetch_row(taps: ColumnTaps, row: u32) -> RowWords {
  return RowWords(
{% for p in range(plane_taps) %}
  {% for k in range(lookups) %}
    {% for r in range(reads) %}
    input_fetch(read_address(taps.planes[{{ p }}], row, taps.addresses[{{ k }}], {{ r }}u)),
    {% endfor %}
  {% endfor %}
{% endfor %}
  );
}

fn filter_row(taps: ColumnTaps, row: u32, fetched: RowWords, careful: bool) -> Row {
{% for p in range(plane_taps) %}
  {% for k in range(lookups) %}
    {% for r in range(reads) %}
  let words{{ p }}_{{ k }}_{{ r }} = input_align(fetched[{{ (p * lookups + k) * reads + r }}], read_address(taps.planes[{{ p }}], row, taps.addresses[{{ k }}], {{ r }}u));
    {% endfor %}
  {% endfor %}
{% endfor %}
  var sums = Row();
{% for lane in lanes %}
  {% set l = loop.index %}
  {% for t in lane %}
    {% set word = quotient(t.2, input_lanes) %}
  sums[{{ l }}] = weigh(sums[{{ l }}], bitcast<f32>(taps.fields[{{ t.0 }}][{{ quotient(t.3, 4) }}][{{ t.3 % 4 }}]),
    {% for p in range(plane_taps) %}
      {{ "" }}{% if p > 0 %}+ {% endif %}{% if plane_taps > 1 %}taps.planes[{{ p }}].weight * {% endif %}{{ input_element }}(words{{ p }}_{{ t.0 }}_{{ t.1 }}[{{ word }}], {{ t.2 % input_lanes }}u){% if loop.is_last %}, careful);{% endif %}{{ "" }}
    {% endfor %}
  {% endfor %}
{% endfor %}
  return sums;
}
