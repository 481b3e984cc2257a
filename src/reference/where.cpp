#include <algorithm>

#include "reference/index_map.hpp"
#include "reference/operator.hpp"

namespace wgops::reference {
namespace {

IndexMap broadcast(const Request& request, std::size_t input) {
  return broadcast_map(request.inputs[input].shape, request.outputs[0].shape);
}

HostTensor whole_where(const Request& request, std::span<const HostTensor> inputs) {
  const TensorSpec& spec = request.outputs[0];
  const HostTensor condition = broadcast(request, 0).gather(inputs[0], {DType::boolean, spec.shape});
  const HostTensor x = broadcast(request, 1).gather(inputs[1], spec);
  HostTensor output = broadcast(request, 2).gather(inputs[2], spec);
  const std::size_t size = dtype_size(spec.dtype);
  for (std::size_t i = 0; i < condition.data.size(); ++i) {
    if (condition.data[i] != std::byte{0}) std::copy_n(&x.data[i * size], size, &output.data[i * size]);
  }
  return output;
}

Source where_by_element(const Request& request, std::span<const Source> inputs) {
  return [condition = broadcast(request, 0), x = broadcast(request, 1), y = broadcast(request, 2),
          inputs](std::uint64_t index) {
    return condition.element(inputs[0], index) != 0 ? x.element(inputs[1], index)
                                                    : y.element(inputs[2], index);
  };
}

}  // namespace

const Operator kWhere{"ai.onnx.Where", whole_where, where_by_element};

}  // namespace wgops::reference
