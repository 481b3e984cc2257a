#include "reference/reference.hpp"

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/operator.hpp"
#include "reference/operator.hpp"

namespace wgops::reference {

extern const Operator kBiasAdd, kResize, kTile, kTranspose, kWhere;

namespace {

const Operator& operator_of(const Request& request) {
  const std::string_view id = ops::get_operator(request.op).id;
  for (const Operator* op : {&kBiasAdd, &kResize, &kTile, &kTranspose, &kWhere}) {
    if (op->id == id) return *op;
  }
  fail<Unsupported>("{} has no CPU reference", id);
}

Request with_outputs(Request request) {
  request.outputs = infer_outputs(request);
  return request;
}

void check_count(const Request& request, std::size_t inputs) {
  if (inputs != request.inputs.size())
    fail("got {} inputs for a request of {}", inputs, request.inputs.size());
}

}  // namespace

std::vector<HostTensor> evaluate(const Request& request, std::span<const HostTensor> inputs) {
  const Request full = with_outputs(request);
  check_count(full, inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].spec != full.inputs[i]) {
      fail("input {} is {}, but the request says {}", i, to_string(inputs[i].spec),
           to_string(full.inputs[i]));
    }
  }
  const TensorSpec& output = full.outputs[0];
  std::vector<HostTensor> outputs;
  outputs.push_back(output.elements() == 0 ? HostTensor(output) : operator_of(full).evaluate(full, inputs));
  return outputs;
}

HostTensor sample(const Request& request, std::span<const Source> inputs,
                  std::span<const std::uint64_t> indices) {
  const Request full = with_outputs(request);
  check_count(full, inputs.size());
  const std::uint64_t elements = full.outputs[0].elements();
  for (const std::uint64_t index : indices) {
    if (index >= elements) fail("index {} is outside {}", index, to_string(full.outputs[0]));
  }
  HostTensor result({full.outputs[0].dtype, {std::ssize(indices)}});
  if (indices.empty()) return result;
  const Source output = operator_of(full).source(full, inputs);
  for (std::size_t i = 0; i < indices.size(); ++i) result.set_bits(i, output(indices[i]));
  return result;
}

double arithmetic_error(const Request& request) {
  const Operator& op = operator_of(request);
  return op.arithmetic_error == nullptr ? 0 : op.arithmetic_error(with_outputs(request));
}

}  // namespace wgops::reference
