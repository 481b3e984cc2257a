#include "core/attributes.hpp"
#include "core/shape.hpp"
#include "reference/index_map.hpp"
#include "reference/operator.hpp"

namespace wgops::reference {
namespace {

IndexMap transpose_map(const Request& request) {
  const Shape& shape = request.inputs[0].shape;
  const Ints strides = dense_strides(shape);
  const std::optional<Ints> perm = get_ints(request.attributes, "perm");
  IndexMap map;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::size_t from = perm ? (*perm)[axis] : shape.size() - 1 - axis;
    map.add_axis(shape[from], [stride = strides[from]](std::int64_t i) { return i * stride; });
  }
  return map;
}

HostTensor whole_transpose(const Request& request, std::span<const HostTensor> inputs) {
  return transpose_map(request).gather(inputs[0], request.outputs[0]);
}

Source transpose_by_element(const Request& request, std::span<const Source> inputs) {
  return
      [map = transpose_map(request), inputs](std::uint64_t index) { return map.element(inputs[0], index); };
}

}  // namespace

const Operator kTranspose{"ai.onnx.Transpose", whole_transpose, transpose_by_element};

}  // namespace wgops::reference
