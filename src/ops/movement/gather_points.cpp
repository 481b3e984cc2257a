// Gathers whose indices name points. Each is a Gather along one flattened axis.
#include <algorithm>
#include <limits>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/gather.hpp"
#include "fusion/views.hpp"
#include "kernels/view.hpp"
#include "ops/common.hpp"

namespace wgops::ops {
namespace {

void check_point_indices(const Request& request) {
  const TensorSpec& indices = request.inputs[1];
  if (indices.dtype != DType::int32 && indices.dtype != DType::int64)
    fail("indices is {}, but must be int32 or int64", dtype_name(indices.dtype));
}

/// Takes from `data`, whose leading axes have the extents `leading`. Along an axis, a point is at its entry
/// in `indices`, or else at its own coordinate, whose strides in the flat axis are `own_strides`.
Value gather_at(const Call& call, const Shape& leading, const std::map<std::size_t, Value>& indices,
                const Ints& own_strides) {
  if (call.inputs[0].spec.elements() == 0) return fusion::filled(call.result(), 0);
  fusion::Lowering& lowering = call.lowering;
  const auto step = [&](std::string_view function, Values arguments) {
    return compute(lowering, function, DType::int64, std::move(arguments));
  };
  const auto less = [&](const Value& a, const Value& b) {
    return compute(lowering, "less", DType::boolean, {a, b});
  };
  const auto number = [](std::int64_t value) { return fusion::filled({DType::int64}, value); };

  const std::int64_t count = kernels::volume(leading);
  const Ints strides = dense_strides(leading);
  Value place = as_dtype(lowering, fusion::coordinates(indices.begin()->second.spec.shape, own_strides, 0),
                         DType::int64);
  for (const auto& [axis, given] : indices) {
    const Value index = as_dtype(lowering, given, DType::int64);
    const Value extent = number(leading[axis]);
    const Value from_front = step("select", {less(index, number(0)), step("add", {index, extent}), index});
    const Value inside =
        compute(lowering, "and", DType::boolean, {less(number(-1), from_front), less(from_front, extent)});
    // An index out of range puts the place past the end, which gives zeros.
    place = step(
        "add",
        {place, step("select", {inside, step("mul", {from_front, number(strides[axis])}), number(count)})});
  }
  if ((std::ssize(indices) + 1) * count <= std::numeric_limits<std::int32_t>::max())
    place = cast(lowering, place, DType::int32);

  Shape flat = call.inputs[0].spec.shape;
  flat.erase(flat.begin() + 1, flat.begin() + std::ssize(leading));
  flat[0] = count;
  return gather(lowering, reshape(call.inputs[0], flat), place, 0, call.result());
}

Specs infer_gather_elements(const Request& request) {
  check_point_indices(request);
  const Shape& data = request.inputs[0].shape;
  const Shape& indices = request.inputs[1].shape;
  const std::size_t axis = first_input_axis(request);
  bool fits = indices.size() == data.size();
  for (std::size_t i = 0; fits && i < data.size(); ++i) fits = i == axis || indices[i] <= data[i];
  if (!fits) fail("indices is {}, but must lie within data's {} on every axis but {}", indices, data, axis);
  return {{request.inputs[0].dtype, indices}};
}

Values lower_gather_elements(const Call& call) {
  const Shape& shape = call.inputs[0].spec.shape;
  const std::size_t axis = first_input_axis(call.request);
  Ints strides = dense_strides(shape);
  strides[axis] = 0;
  return {gather_at(call, shape, {{axis, call.inputs[1]}}, strides)};
}

Specs infer_gather_nd(const Request& request) {
  check_point_indices(request);
  const Shape& data = request.inputs[0].shape;
  const Shape& indices = request.inputs[1].shape;
  const std::int64_t batch = get_int(request.attributes, "batch_dims").value_or(0);
  if (batch < 0 || batch >= std::min(std::ssize(data), std::ssize(indices)))
    fail("batch_dims is {}, but must be less than the ranks of data {} and indices {}", batch, data, indices);
  if (!std::equal(data.begin(), data.begin() + batch, indices.begin()))
    fail("indices is {}, but must begin with the {} batch extents of data {}", indices, batch, data);
  if (indices.back() < 1 || indices.back() > std::ssize(data) - batch)
    fail("indices is {}, but its last extent must be from 1 to {}", indices, std::ssize(data) - batch);
  Shape shape(indices.begin(), indices.end() - 1);
  shape.insert(shape.end(), data.begin() + batch + indices.back(), data.end());
  return {{request.inputs[0].dtype, shape}};
}

Values lower_gather_nd(const Call& call) {
  const Shape& data = call.inputs[0].spec.shape;
  const Shape& listed = call.inputs[1].spec.shape;
  const std::int64_t batch = get_int(call.request.attributes, "batch_dims").value_or(0);
  const Shape leading(data.begin(), data.begin() + batch + listed.back());
  const Shape points(listed.begin(), listed.end() - 1);
  std::map<std::size_t, Value> indices;
  for (std::int64_t i = 0; i < listed.back(); ++i)
    indices.emplace(batch + i, reshape(slice(call.lowering, call.inputs[1], points.size(), {i, 1}), points));
  Ints strides(points.size());
  std::copy_n(dense_strides(leading).begin(), batch, strides.begin());
  return {gather_at(call, leading, indices, strides)};
}

}  // namespace

Operators gather_point_operators() {
  const Operand data{"data", "x", "any rank but 0"};
  return {
      {.id = "ai.onnx.GatherElements",
       .summary = "Takes each element from its own index along one axis. An index out of range gives zero.",
       .dtypes = "all",
       .inputs = {data,
                  {"indices", "", "int32 or int64, of the rank of data; negative ones count from the end"}},
       .outputs = {{"output", "y", "the shape of indices"}},
       .attributes = {{"axis", "integer (default 0)"}},
       .infer = infer_gather_elements,
       .lower = lower_gather_elements,
       .has_kernel = true},
      {.id = "ai.onnx.GatherND",
       .summary = "Takes slices by an index for each of the leading axes. An index out of range gives zeros.",
       .dtypes = "all",
       .inputs = {data, {"indices", "", "int32 or int64; its last axis lists a slice's indices"}},
       .outputs = {{"output", "y", "the other axes of indices, and then those of a slice"}},
       .attributes = {{"batch_dims", "integer: how many first axes data and indices share (default 0)"}},
       .infer = infer_gather_nd,
       .lower = lower_gather_nd,
       .has_kernel = true},
  };
}

}  // namespace wgops::ops
