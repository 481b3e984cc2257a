{# A workgroup takes one class's boxes, the best first and one to an invocation. Each is tried against those kept
   before. Then the first that is left is kept and tried against the rest, until none is left. #}
{% include "common/prelude.wgsl" %}
{% include "common/dtypes.wgsl" %}
{% include "map/libraries.wgsl" %}
{% set map = corners %}
{% include "map/function.wgsl" %}
{% set map = order %}
{% include "map/function.wgsl" %}

var<workgroup> first_left: atomic<u32>;
var<workgroup> chosen: u32;
var<workgroup> numbers: array<i32, WORKGROUP_SIZE>;

fn box_of(image: u32, number: i32) -> vec4f {
  let words = corners(4u * (image * p_boxes() + u32(max(number, 0))));
  return bitcast<vec4f>(vec4u(words[0], words[1], words[2], words[3]));
}

fn area_of(box: vec4f) -> f32 { return opaque((box.z - box.x) * (box.w - box.y)); }

fn overlaps(a: vec4f, b: vec4f) -> bool {
  let both = vec4f(max(a.xy, b.xy), min(a.zw, b.zw));
  return all(both.zw > both.xy) && div_f32(area_of(both), opaque(area_of(a) + area_of(b)) - area_of(both)) > bitcast<f32>(p_overlap());
}

// The first invocation for which `holds`, or else WORKGROUP_SIZE.
fn first_that(holds: bool, thread: u32) -> u32 {
  if holds { atomicMax(&first_left, WORKGROUP_SIZE - thread); }
  workgroupBarrier();
  if thread == 0u { chosen = WORKGROUP_SIZE - atomicExchange(&first_left, 0u); }
  return workgroupUniformLoad(&chosen);
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let list = workgroup_number(id);
  if list >= p_workgroups() { return; }
  let image = over_classes(list);
  let start = p_output() + list * p_most();
  if thread == 0u { atomicStore(&first_left, 0u); }
  workgroupBarrier();
  var kept = 0u;
  for (var first = 0u; (first < p_boxes()) & (kept < p_most()); first += WORKGROUP_SIZE) {
    let number = select(-1, i32(order(list * p_boxes() + min(first + thread, p_boxes() - 1u))[0]), first + thread < p_boxes());
    numbers[thread] = number;
    var left = number >= 0;
    if first_that(left, thread) == WORKGROUP_SIZE { break; }
    let box = box_of(image, number);
    for (var i = 0u; (i < kept) & left; i++) { left = !overlaps(box_of(image, output[start + i]), box); }
    while kept < p_most() {
      let best = first_that(left, thread);
      if best == WORKGROUP_SIZE { break; }
      if thread == best { output[start + kept] = number; }
      left = left && thread != best && !overlaps(box_of(image, numbers[best]), box);
      kept++;
    }
    storageBarrier();
    workgroupBarrier();
  }
  for (var i = kept + thread; i < p_most(); i += WORKGROUP_SIZE) { output[start + i] = -1; }
}
