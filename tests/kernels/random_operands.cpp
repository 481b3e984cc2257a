// The other operands and the attributes of an operator whose first input is given.
#include <algorithm>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "kernels/random_decomposed.hpp"
#include "kernels/random_request.hpp"
#include "kernels/random_sums.hpp"
#include "kernels/view.hpp"
#include "ops/operator.hpp"
#include "reference/reference.hpp"

namespace wgops::test {
namespace {

TensorSpec broadcastable(Random& random, TensorSpec spec) {
  if (random.one_in(3)) return {spec.dtype};
  if (random.one_in(2)) return spec;
  for (std::int64_t& extent : spec.shape) extent = random.one_in(2) ? 1 : extent;
  spec.shape.erase(spec.shape.begin(),
                   spec.shape.begin() + (random.one_in(3) ? random.between(0, std::ssize(spec.shape)) : 0));
  return spec;
}

Shape refactored(Random& random, const Shape& shape) {
  Shape result(random.between(1, 4), 1);
  std::int64_t rest = kernels::volume(shape);
  for (std::int64_t factor = 2; rest > 1; ++factor) {
    for (; rest % factor == 0; rest /= factor) result[random.between(0, std::ssize(result) - 1)] *= factor;
  }
  return result;
}

Attributes slice(Random& random, const Shape& shape) {
  Ints starts;
  Ints ends;
  Ints steps;
  for (const std::int64_t extent : shape) {
    steps.push_back(random.pick({1, 1, 1, 1, 2, 3, -1, -2}));
    starts.push_back(random.between(0, extent / 3) - (random.one_in(3) ? extent : 0));
    ends.push_back(random.between(extent - extent / 3, extent + 1));
    if (steps.back() < 0) std::swap(starts.back(), ends.back());
  }
  return {{"starts", starts}, {"ends", ends}, {"steps", steps}};
}

Attributes pad(Random& random, const Shape& shape) {
  Ints pads(2 * shape.size());
  for (std::size_t i = 0; i < pads.size(); ++i)
    pads[i] = random.pick({0, 0, 0, 1, 1, 2, 3, 8, shape[i % shape.size()] > 2 ? -1 : 0});
  return {{"pads", pads},
          {"mode", random.pick({"constant", "constant", "reflect", "edge", "wrap"})},
          {"constant_value", random.between(0, 1)}};
}

Attributes resize(Random& random, const Shape& shape) {
  Ints sizes = shape;
  const std::int64_t last = std::ssize(shape) - random.between(1, 2);
  for (std::int64_t axis = std::max<std::int64_t>(last - 1, 0); axis <= last; ++axis)
    sizes[axis] = random.between(shape[axis] / 3 + 1, 2 * shape[axis]);
  const std::string mode = random.pick({"nearest", "linear", "cubic"});
  return {{"sizes", sizes}, {"mode", mode}, {"antialias", mode == "nearest" ? 0 : random.between(0, 1)}};
}

Attributes movement_attributes(std::string_view op, const Shape& shape, std::int64_t axis, Random& random) {
  Ints counts(shape.size());
  for (std::int64_t& count : counts) count = random.pick({1, 1, 2, 3});
  if (op == "Transpose") return {{"perm", random.order(std::ssize(shape))}};
  if (op == "Tile") return {{"repeats", counts}};
  if (op == "Reshape") return {{"shape", refactored(random, shape)}};
  if (op == "Unsqueeze") return {{"axes", Ints{axis}}};
  if (op == "Slice") return slice(random, shape);
  if (op == "Pad") return pad(random, shape);
  if (op == "Resize") return resize(random, shape);
  if (op == "Concat" || op == "Gather" || op == "GatherElements" || op == "Flatten") return {{"axis", axis}};
  if (op == "Split") return {{"axis", axis}, {"num_outputs", random.between(2, 3)}};
  if (op == "Trilu") return {{"k", random.between(-5, 5)}, {"upper", random.between(0, 1)}};
  if (op == "SpaceToDepth") return {{"blocksize", random.between(2, 3)}};
  if (op == "DepthToSpace")
    return {{"blocksize", random.between(2, 3)}, {"mode", random.pick({"DCR", "CRD"})}};
  if (op != "Expand") return {};
  for (std::size_t i = 0; i < shape.size(); ++i) counts[i] = shape[i] == 1 ? counts[i] : 1;
  counts.insert(counts.begin(), random.between(1, 3));
  return {{"shape", counts}};
}

bool is_gpu_number(DType dtype) { return dtype != DType::boolean && dtype != DType::float64; }

/// WebGPU has no float64 arithmetic.
bool casts_on_gpu(DType from, DType to) {
  return from == DType::float64 ? !is_integer(to) : to != DType::float64 || is_float(from);
}

bool dtype_suits(const Request& request, DType dtype) {
  const std::string& op = request.op;
  const bool floats = is_float(dtype) && is_gpu_number(dtype);
  if (op == "Resize")
    return request.attributes.at("mode") == Attribute("nearest") || floats ||
           (is_integer(dtype) && dtype_size(dtype) < 4);
  if (op == "Cast")
    return casts_on_gpu(dtype, parse_dtype(std::get<std::string>(request.attributes.at("to"))));
  if (op == "CastLike") return casts_on_gpu(dtype, request.inputs[1].dtype);
  if (op == "Pow") return is_gpu_number(dtype) && is_gpu_number(request.inputs[1].dtype);
  if (op.starts_with("Bit")) return is_integer(dtype);
  if (op == "Equal") return dtype != DType::float64;
  if (is_one_of(op, {"Not", "And", "Or", "Xor"})) return dtype == DType::boolean;
  if (is_one_of(op, {"Neg", "Relu"})) return floats || is_signed_integer(dtype);
  if (is_one_of(op, {"Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Abs", "Sign", "Clip", "PRelu", "Less",
                     "LessOrEqual", "Greater", "GreaterOrEqual", "Range"})) {
    return is_gpu_number(dtype);
  }
  return floats || is_one_of(op, {"Concat",       "Constant",  "ConstantOfShape",
                                  "DepthToSpace", "Expand",    "Flatten",
                                  "Gather",       "Identity",  "Pad",
                                  "Reshape",      "Shape",     "Slice",
                                  "SpaceToDepth", "Split",     "Squeeze",
                                  "Tile",         "Transpose", "Trilu",
                                  "Unsqueeze",    "Where",     "GatherElements",
                                  "GatherND",     "Size"});
}

bool shape_suits(const Request& request, const Shape& shape, std::int64_t axis) {
  const std::string& op = request.op;
  const std::int64_t block = get_int(request.attributes, "blocksize").value_or(1);
  if (op == "SpaceToDepth") return shape.size() == 4 && shape[2] % block == 0 && shape[3] % block == 0;
  if (op == "DepthToSpace") return shape.size() == 4 && shape[1] % (block * block) == 0;
  if (op == "Split") return shape[axis] >= 2 * get_int(request.attributes, "num_outputs").value() - 1;
  return op != "Trilu" || shape.size() >= 2;
}

/// Those that read no tensor make one like `x`.
Attributes generator_attributes(std::string_view op, const TensorSpec& x, Random& random) {
  Attributes attributes{{"dtype", std::string(dtype_name(x.dtype))}};
  const std::int64_t start = random.between(0, 1);
  if (op == "Constant") attributes["value"] = Ints{start, 1, 0};
  if (op == "ConstantOfShape") attributes.insert({{"input", x.shape}, {"value", start}});
  if (op == "Range")
    attributes.insert({{"start", Ints{start}},
                       {"limit", Ints{random.between(2, 127)}},
                       {"delta", Ints{random.between(1, 3)}}});
  return attributes;
}

}  // namespace

std::optional<Request> random_request_on(std::string_view op, const TensorSpec& x, Random& random,
                                         std::int64_t elements) {
  if (x.shape.empty() || has_own_draw(op)) return {};
  if (reference::has_sums(op)) return random_sum_request_on(op, x, random, elements);
  const std::int64_t axis = random.between(0, std::ssize(x.shape) - 1);
  Request request{std::string(op), {x}, movement_attributes(op, x.shape, axis, random)};
  const std::vector<ops::Operand>& operands = ops::get_operator(op).inputs;
  if (operands.empty()) request = {std::string(op), {}, generator_attributes(op, x, random)};
  const bool repeats = !operands.empty() && operands[0].repeats;
  const std::int64_t count = repeats ? random.pick({1, 2, 2, 2, 3, 4, 9, 19}) : std::ssize(operands);
  while (std::ssize(request.inputs) < count) {
    TensorSpec& other = request.inputs.emplace_back(op == "Concat" ? x : broadcastable(random, x));
    if (op == "Concat") other.shape[axis] = random.between(0, x.shape[axis] / (count - 1) + 2);
  }
  if (op == "Where") {
    std::swap(request.inputs[0], request.inputs[1]);
    request.inputs[0].dtype = DType::boolean;
  }
  if (op == "Gather") {
    const std::int64_t slice = kernels::volume(x.shape) / x.shape[axis];
    request.inputs[1] = {random.pick({DType::int32, DType::int64}),
                         random_shape(random, random.between(0, 2), elements / slice)};
  }
  if (op == "GatherElements") {
    request.inputs[1] = {random.pick({DType::int32, DType::int64}), x.shape};
    for (std::int64_t& extent : request.inputs[1].shape) extent = random.between((extent + 1) / 2, extent);
  }
  if (op == "GatherND") {
    const std::int64_t batch = random.between(0, axis);
    Shape shape(x.shape.begin(), x.shape.begin() + batch);
    shape.insert(shape.end(), {random.between(1, 2 * x.shape[axis]), axis + 1 - batch});
    request.inputs[1] = {random.pick({DType::int32, DType::int64}), shape};
    request.attributes["batch_dims"] = batch;
  }
  if (op == "Pow" || op == "CastLike")
    request.inputs[1].dtype = random.one_in(2) ? x.dtype : random_dtype(random);
  if (op == "Cast")
    request.attributes["to"] =
        std::string(dtype_name(random.one_in(2) ? DType::float32 : random_dtype(random)));
  if (op == "Clip")
    request.attributes = {{"min", random.between(0, 1)}, {"max", random.pick<std::int64_t>({0, 1, 100})}};
  if (op == "BitShift") request.attributes["direction"] = random.pick({"LEFT", "RIGHT"});
  if (op == "Mod") request.attributes["fmod"] = random.between(0, 1);
  if (op == "Gelu") request.attributes["approximate"] = random.pick({"none", "tanh"});
  if (op == "BiasAdd") request.inputs = {x, {x.dtype, {x.shape.back()}}, x};
  if (!dtype_suits(request, x.dtype) || !shape_suits(request, x.shape, axis)) return {};
  return request;
}

}  // namespace wgops::test
