#include "core/dtype.hpp"
#include "reference/convert.hpp"
#include "reference/operator.hpp"

namespace wgops::reference {
namespace {

double sum(double x, double bias, double skip) {
  const float biased = static_cast<float>(x) + static_cast<float>(bias);
  return biased + static_cast<float>(skip);
}

HostTensor whole_bias_add(const Request& request, std::span<const HostTensor> inputs) {
  HostTensor y(request.outputs[0]);
  const DType dtype = y.spec.dtype;
  const std::size_t size = dtype_size(dtype);
  std::vector<double> bias(inputs[1].spec.elements());
  decode_run(dtype, inputs[1].data.data(), bias);
  std::vector<double> row(bias.size());
  std::vector<double> skip(bias.size());
  for (std::size_t start = 0; start < y.data.size(); start += row.size() * size) {
    decode_run(dtype, &inputs[0].data[start], row);
    decode_run(dtype, &inputs[2].data[start], skip);
    for (std::size_t channel = 0; channel < row.size(); ++channel) {
      row[channel] = sum(row[channel], bias[channel], skip[channel]);
    }
    encode_run(dtype, row, &y.data[start]);
  }
  return y;
}

Source bias_add_by_element(const Request& request, std::span<const Source> inputs) {
  return [dtype = request.outputs[0].dtype, channels = request.inputs[1].elements(),
          inputs](std::uint64_t index) {
    return encode(dtype, sum(decode(dtype, inputs[0](index)), decode(dtype, inputs[1](index % channels)),
                             decode(dtype, inputs[2](index))));
  };
}

/// WGSL lets a driver reorder the two sums, each of which is then off by half a unit of up to three terms.
Accuracy bias_add_accuracy(const Request& /*request*/) { return {.moves = false, .of_inputs = 10 * 0x1p-24}; }

}  // namespace

const Operator kBiasAdd{"com.microsoft.BiasAdd", whole_bias_add, bias_add_by_element, bias_add_accuracy};

}  // namespace wgops::reference
