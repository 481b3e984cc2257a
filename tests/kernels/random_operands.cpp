// The other operands and the attributes of an operator whose first input is given.
#include <algorithm>

#include "core/dtype.hpp"
#include "kernels/random_request.hpp"
#include "kernels/view.hpp"
#include "ops/operator.hpp"

namespace wgops::test {
namespace {

TensorSpec broadcastable(Random& random, TensorSpec spec) {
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
  for (std::int64_t& count : pads) count = random.pick({0, 0, 0, 1, 1, 2, 3, 8, -1});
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
  if (op == "Concat" || op == "Gather" || op == "Flatten") return {{"axis", axis}};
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

}  // namespace

Request random_request_on(std::string_view op, const TensorSpec& x, Random& random, std::int64_t elements) {
  const std::int64_t axis = random.between(0, std::max<std::int64_t>(std::ssize(x.shape) - 1, 0));
  Request request{std::string(op), {x}, movement_attributes(op, x.shape, axis, random)};
  const std::vector<ops::Operand>& operands = ops::get_operator(op).inputs;
  const std::int64_t count =
      operands[0].repeats ? random.pick({1, 2, 2, 2, 3, 4, 9, 19}) : std::ssize(operands);
  while (std::ssize(request.inputs) < count) {
    TensorSpec& other = request.inputs.emplace_back(op == "Concat" ? x : broadcastable(random, x));
    if (op == "Concat" && !x.shape.empty())
      other.shape[axis] = random.between(0, x.shape[axis] / (count - 1) + 2);
  }
  if (op == "Where") {
    std::swap(request.inputs[0], request.inputs[1]);
    request.inputs[0].dtype = DType::boolean;
  }
  if (op == "Gather") {
    const std::int64_t slice = x.shape.empty() ? 1 : kernels::volume(x.shape) / x.shape[axis];
    request.inputs[1] = {random.pick({DType::int32, DType::int64}),
                         random_shape(random, random.between(0, 2), elements / slice)};
  }
  if (op == "Pow" || op == "CastLike")
    request.inputs[1].dtype = random.one_in(2) ? x.dtype : random_dtype(random);
  if (op == "Cast")
    request.attributes["to"] =
        std::string(dtype_name(random.one_in(2) ? DType::float32 : random_dtype(random)));
  if (op == "Clip")
    request.attributes = {{"min", random.between(0, 1)}, {"max", random.pick<std::int64_t>({0, 1, 100})}};
  if (op == "Mod") request.attributes["fmod"] = is_float(x.dtype) ? 1 : random.between(0, 1);
  if (op == "Gelu") request.attributes["approximate"] = random.pick({"none", "tanh"});
  return request;
}

}  // namespace wgops::test
