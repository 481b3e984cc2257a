#include "core/shape.hpp"
#include "reference/index_map.hpp"
#include "reference/operator.hpp"

namespace wgops::reference {
namespace {

IndexMap tile_map(const Request& request) {
  const Shape& shape = request.inputs[0].shape;
  const Ints strides = dense_strides(shape);
  IndexMap map;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    map.add_axis(request.outputs[0].shape[axis], [extent = shape[axis], stride = strides[axis]](
                                                     std::int64_t i) { return i % extent * stride; });
  }
  return map;
}

HostTensor whole_tile(const Request& request, std::span<const HostTensor> inputs) {
  return tile_map(request).gather(inputs[0], request.outputs[0]);
}

Source tile_by_element(const Request& request, std::span<const Source> inputs) {
  return [map = tile_map(request), inputs](std::uint64_t index) { return map.element(inputs[0], index); };
}

}  // namespace

const Operator kTile{"ai.onnx.Tile", whole_tile, tile_by_element};

}  // namespace wgops::reference
