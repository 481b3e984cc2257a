#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/shape.hpp"
#include "reference/operator.hpp"

namespace wgops::reference {
namespace {

/// Counted from the front. Nothing if it is out of range.
std::optional<std::uint64_t> point_index(DType dtype, std::uint64_t bits, std::int64_t extent) {
  const __int128 index = whole_value(dtype, bits);
  if (index < -extent || index >= extent) return {};
  return static_cast<std::uint64_t>(index < 0 ? index + extent : index);
}

Source gather_elements(const Request& request, std::span<const Source> inputs) {
  return [inputs, axis = axis_attribute(request, 0), data = request.inputs[0].shape,
          indices = request.inputs[1]](std::uint64_t index) -> std::uint64_t {
    const std::optional<std::uint64_t> chosen = point_index(indices.dtype, inputs[1](index), data[axis]);
    if (!chosen) return 0;
    std::uint64_t place = 0;
    std::uint64_t stride = 1;
    for (std::size_t i = data.size(); i-- > 0;) {
      place += stride * (i == axis ? *chosen : index % indices.shape[i]);
      index /= indices.shape[i];
      stride *= data[i];
    }
    return inputs[0](place);
  };
}

Source gather_nd(const Request& request, std::span<const Source> inputs) {
  const Shape& data = request.inputs[0].shape;
  const TensorSpec& indices = request.inputs[1];
  const std::int64_t batch = get_int(request.attributes, "batch_dims").value_or(0);
  const std::int64_t depth = indices.shape.back();
  const std::uint64_t slice = TensorSpec{.shape = {data.begin() + batch + depth, data.end()}}.elements();
  const std::uint64_t points_in_batch =
      TensorSpec{.shape = {indices.shape.begin() + batch, indices.shape.end() - 1}}.elements();
  return [=](std::uint64_t index) -> std::uint64_t {
    const std::uint64_t point = index / slice;
    std::uint64_t place = point / points_in_batch;
    for (std::int64_t i = 0; i < depth; ++i) {
      const auto chosen = point_index(indices.dtype, inputs[1](point * depth + i), data[batch + i]);
      if (!chosen) return 0;
      place = place * data[batch + i] + *chosen;
    }
    return inputs[0](place * slice + index % slice);
  };
}

}  // namespace

std::vector<Operator> gather_point_operators() {
  return {{"ai.onnx.GatherElements", {}, gather_elements}, {"ai.onnx.GatherND", {}, gather_nd}};
}

}  // namespace wgops::reference
