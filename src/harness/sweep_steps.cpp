// Draws for the memory-bound operators, alone and as the steps of short graphs.
#include "harness/sweep_steps.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/operator.hpp"

namespace wgops::harness {
namespace {

/// A call whose first input is given.
struct Step {
  Random& random;
  Request request;
  const TensorSpec x = request.inputs[0];
  const std::int64_t rank = std::ssize(x.shape);
  const std::int64_t axis = random.between(0, rank - 1);

  void set(const std::string& name, Attribute value) { request.attributes[name] = std::move(value); }
  /// Mostly one that is short beside the axis.
  std::int64_t margin(std::int64_t extent) {
    return random.between(0, std::min<std::int64_t>(extent / 3, 40));
  }
};

void draw_slice_step(Step& step) {
  const std::int64_t extent = step.x.shape[step.axis];
  const std::int64_t first = step.margin(extent);
  const std::int64_t last = extent - 1 - step.margin(extent);
  const std::int64_t stride = step.random.pick({1, 1, 1, 2, -1});
  step.set("axes", Ints{step.axis});
  step.set("steps", Ints{stride});
  step.set("starts", Ints{stride > 0 ? first : last});
  step.set("ends", Ints{stride > 0 ? last + 1 : first - extent - 1});
}

void draw_concat_step(Step& step) {
  const std::int64_t count = step.random.pick({2, 2, 2, 3, 4, 8, 24});
  while (std::ssize(step.request.inputs) < count) {
    std::int64_t& extent = step.request.inputs.emplace_back(step.x).shape[step.axis];
    if (step.random.chance(0.5)) extent = step.random.between(1, extent);
  }
  step.set("axis", step.axis);
}

void draw_split_step(Step& step) {
  step.set("axis", step.axis);
  step.set("num_outputs", std::min<std::int64_t>(step.random.pick({2, 2, 3, 4}), step.x.shape[step.axis]));
}

void draw_pad_step(Step& step) {
  Ints pads(2 * step.rank);
  for (const std::int64_t axis : {step.axis, step.random.between(0, step.rank - 1)}) {
    pads[axis] = step.margin(step.x.shape[axis]);
    pads[step.rank + axis] = 1 + step.margin(step.x.shape[axis]);
  }
  step.set("pads", pads);
  step.set("mode", step.random.pick({"constant", "constant", "reflect", "edge", "wrap"}));
}

void draw_gather_step(Step& step) {
  step.request.inputs.push_back({step.random.pick({DType::int32, DType::int64}), {step.x.shape[step.axis]}});
  step.set("axis", step.axis);
}

void draw_gather_elements_step(Step& step) {
  step.request.inputs.push_back({step.random.pick({DType::int32, DType::int64}), step.x.shape});
  step.set("axis", step.axis);
}

void draw_expand_step(Step& step) {
  Shape shape = step.x.shape;
  shape.insert(shape.begin(), step.random.between(2, 5));
  step.set("shape", shape);
}

void draw_tile_step(Step& step) {
  Ints repeats(step.rank, 1);
  repeats[step.axis] = step.random.between(2, 4);
  step.set("repeats", repeats);
}

void draw_transpose_step(Step& step) {
  Ints perm(step.rank);
  std::iota(perm.begin(), perm.end(), 0);
  std::swap(perm[step.axis], perm[step.random.between(0, step.rank - 1)]);
  if (std::ranges::is_sorted(perm)) std::ranges::rotate(perm, perm.end() - 1);
  step.set("perm", perm);
}

void draw_resize_step(Step& step) {
  Shape sizes = step.x.shape;
  const double ratio = step.random.log_uniform(0.4, 2.5);
  for (const std::int64_t axis : {step.axis, (step.axis + 1) % step.rank})
    sizes[axis] = std::max<std::int64_t>(std::llround(static_cast<double>(step.x.shape[axis]) * ratio), 1);
  step.set("sizes", sizes);
  step.set("mode", step.random.pick({"nearest", "linear"}));
}

void draw_cast_step(Step& step) {
  step.set("to", std::string(dtype_name(
                     step.random.pick({DType::float32, DType::float16, DType::uint8, DType::int32}))));
}

void draw_block_step(Step& step) { step.set("blocksize", step.random.pick({2, 2, 3, 4})); }

void draw_elementwise_step(Step& step) {
  const ops::Operator& op = ops::get_operator(step.request.op);
  const std::size_t count = op.inputs[0].repeats ? 2 : ops::count_required(op.inputs);
  while (step.request.inputs.size() < count)
    step.request.inputs.push_back({step.x.dtype, draw_broadcast(step.random, step.x.shape)});
  if (op.name() == "BitShift") step.set("direction", "RIGHT");
}

using DrawStep = void (*)(Step&);

DrawStep step_of(std::string_view name) {
  static const std::map<std::string_view, DrawStep> steps{{"Cast", draw_cast_step},
                                                          {"Concat", draw_concat_step},
                                                          {"DepthToSpace", draw_block_step},
                                                          {"Expand", draw_expand_step},
                                                          {"Gather", draw_gather_step},
                                                          {"GatherElements", draw_gather_elements_step},
                                                          {"Pad", draw_pad_step},
                                                          {"Resize", draw_resize_step},
                                                          {"Slice", draw_slice_step},
                                                          {"SpaceToDepth", draw_block_step},
                                                          {"Split", draw_split_step},
                                                          {"Tile", draw_tile_step},
                                                          {"Transpose", draw_transpose_step},
                                                          {"Trilu", draw_elementwise_step}};
  if (const auto found = steps.find(name); found != steps.end()) return found->second;
  const ops::Operator& op = ops::get_operator(name);
  return op.in_place && !op.inputs.empty() ? draw_elementwise_step : nullptr;
}

/// With its outputs. Nothing if the operator refuses what was drawn.
std::optional<Request> draw_step(std::string_view op, const TensorSpec& x, Random& random) {
  Step step{random, {std::string(ops::get_operator(op).id), {x}}};
  step_of(op)(step);
  try {
    step.request.outputs = infer_outputs(step.request);
  } catch (const Error&) {
    return {};
  }
  return step.request;
}

TensorSpec draw_operand(Random& random, double bytes) {
  const DType dtype = random.pick({DType::uint8, DType::uint8, DType::float16, DType::float16, DType::float32,
                                   DType::float32, DType::int64, DType::boolean});
  return {dtype, draw_shape(random, random.pick({2, 3, 3, 4, 4, 5}), bytes / 2 / size_of(dtype))};
}

std::string_view draw_operator(Random& random) {
  return random.chance(0.5)
             ? random.pick(
                   {"Add", "Add", "Sub", "Mul", "Max", "Pow", "Cast", "Cast", "Relu", "Sigmoid", "Gelu"})
             : random.pick({"Transpose", "Transpose", "Slice", "Concat", "Pad", "Gather", "Tile", "Resize"});
}

}  // namespace

Shape draw_broadcast(Random& random, Shape shape) {
  if (random.chance(0.4)) return shape;
  if (random.chance(0.2)) return {};
  for (std::int64_t& extent : shape) extent = random.chance(0.45) ? 1 : extent;
  return shape;
}

Problem draw_memory_bound(std::string_view op, Random& random, double bytes) {
  for (int attempt = 0; attempt < 10000 && step_of(op) != nullptr; ++attempt) {
    // Each operator that takes only some dtypes or ranks gets those, in the end.
    const std::optional<Request> request = draw_step(op, draw_operand(random, bytes), random);
    if (!request) continue;
    const TensorSpec& y = request->outputs[0];
    return {*request, fmt::format("to_{}_{}", dtype_name(y.dtype), spell(y.shape))};
  }
  fail<Unsupported>("there is no sweep for {}. `wgops bench --help` says which operators have one", op);
}

Problem draw_graph(Random& random, double bytes) {
  Graph graph;
  Problem problem;
  // A case file lists inputs in order of name.
  const auto add_input = [&](const TensorSpec& spec) {
    problem.request.inputs.push_back(spec);
    return graph.inputs.emplace_back(Graph::Input{fmt::format("x{:03}", graph.inputs.size()), spec.dtype})
        .name;
  };
  const auto add_node = [&](std::string_view op, std::vector<std::string> inputs, Attributes attributes) {
    const std::string output = fmt::format("y{}", graph.nodes.size());
    graph.nodes.push_back({std::string(op), std::move(inputs), {output}, std::move(attributes)});
    problem.detail += fmt::format("{}{}", problem.detail.empty() ? "" : "_", op);
    return output;
  };
  TensorSpec spec;
  do spec = draw_operand(random, bytes);
  while (spec.dtype == DType::boolean);
  std::string last = add_input(spec);
  for (const std::int64_t nodes = random.between(2, 4); std::ssize(graph.nodes) < nodes;) {
    const std::string_view op = draw_operator(random);
    const std::optional<Request> step = draw_step(op, spec, random);
    if (!step) continue;
    std::vector<std::string> inputs{last};
    for (const TensorSpec& other : std::span(step->inputs).subspan(1)) {
      const bool turned = step->inputs.size() == 2 && other == spec && op != "Gather" && random.chance(0.4);
      inputs.push_back(
          turned ? add_node("Transpose",
                            {add_input({other.dtype, {other.shape.rbegin(), other.shape.rend()}})}, {})
                 : add_input(other));
    }
    last = add_node(op, std::move(inputs), step->attributes);
    spec = step->outputs[0];
  }
  graph.outputs = {last};
  problem.request.outputs = {spec};
  problem.network = std::make_shared<const graph::Network>(std::move(graph));
  return problem;
}

}  // namespace wgops::harness
