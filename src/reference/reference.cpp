#include "reference/reference.hpp"

#include <algorithm>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/operator.hpp"
#include "reference/operator.hpp"

namespace wgops::reference {

namespace {

const Operator& operator_of(const Request& request) {
  static const std::vector<Operator> all = [] {
    std::vector<Operator> operators{kBiasAdd, kResize, kTile, kTranspose, kWhere};
    for (const auto& more : {elementwise_operators(), movement_operators()})
      operators.insert(operators.end(), more.begin(), more.end());
    return operators;
  }();
  const std::string_view id = ops::get_operator(request.op).id;
  if (const auto found = std::ranges::find(all, id, &Operator::id); found != all.end()) return *found;
  fail<Unsupported>("{} has no CPU reference", id);
}

Request with_outputs(Request request) {
  request.outputs = infer_outputs(request);
  return request;
}

/// The request for one output alone. Each of a Split's is a Slice.
Request single_output(const Request& request, std::size_t output) {
  if (ops::get_operator(request.op).name() != "Split") return request;
  const std::int64_t axis = get_int(request.attributes, "axis").value_or(0);
  const auto length = [&](std::size_t part) {
    const Shape& shape = request.outputs[part].shape;
    return shape[axis < 0 ? axis + std::ssize(shape) : axis];
  };
  std::int64_t start = 0;
  for (std::size_t part = 0; part < output; ++part) start += length(part);
  return {"Slice",
          request.inputs,
          {{"starts", Ints{start}}, {"ends", Ints{start + length(output)}}, {"axes", Ints{axis}}},
          {request.outputs[output]}};
}

HostTensor evaluate_single(const Request& request, std::span<const HostTensor> inputs) {
  const Operator& op = operator_of(request);
  const std::uint64_t elements = request.outputs[0].elements();
  if (op.evaluate && elements > 0) return op.evaluate(request, inputs);
  HostTensor result(request.outputs[0]);
  if (elements == 0) return result;
  std::vector<Source> sources;
  for (const HostTensor& input : inputs)
    sources.emplace_back([&input](std::uint64_t index) { return input.bits(index); });
  const Source source = op.source(request, sources);
  for (std::uint64_t index = 0; index < elements; ++index) result.set_bits(index, source(index));
  return result;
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
  std::vector<HostTensor> outputs;
  outputs.reserve(full.outputs.size());
  for (std::size_t i = 0; i < full.outputs.size(); ++i)
    outputs.push_back(evaluate_single(single_output(full, i), inputs));
  return outputs;
}

Source output_source(const Request& request, std::span<const Source> inputs, std::size_t output) {
  const Request single = single_output(request, output);
  return operator_of(single).source(single, inputs);
}

HostTensor sample(const Request& request, std::span<const Source> inputs,
                  std::span<const std::uint64_t> indices, std::size_t output) {
  const Request full = with_outputs(request);
  check_count(full, inputs.size());
  const TensorSpec& spec = full.outputs.at(output);
  for (const std::uint64_t index : indices) {
    if (index >= spec.elements()) fail("index {} is outside {}", index, to_string(spec));
  }
  HostTensor result({spec.dtype, {std::ssize(indices)}});
  if (indices.empty()) return result;
  const Source source = output_source(full, inputs, output);
  for (std::size_t i = 0; i < indices.size(); ++i) result.set_bits(i, source(indices[i]));
  return result;
}

Accuracy accuracy(const Request& request) {
  const Request single = single_output(with_outputs(request), 0);
  const Operator& op = operator_of(single);
  return op.accuracy ? op.accuracy(single) : Accuracy{};
}

double last_place(DType dtype) { return decode(dtype, encode(dtype, 1) + 1) - 1; }

std::optional<std::uint64_t> number_of(const Request& request, std::string_view name, DType dtype) {
  const auto found = request.attributes.find(name);
  if (found == request.attributes.end()) return {};
  Attribute number = found->second;
  if (number == Attribute(Ints{}) || number == Attribute(Floats{})) return {};
  if (const auto* digits = std::get_if<std::string>(&number)) return std::stoull(*digits);
  if (const auto* list = std::get_if<Ints>(&found->second)) number = list->front();
  if (const auto* list = std::get_if<Floats>(&found->second)) number = list->front();
  if (const auto* real = std::get_if<double>(&number)) return encode(dtype, *real);
  const std::int64_t whole = std::get<std::int64_t>(number);
  return is_integer(dtype) && dtype_size(dtype) == 8 ? static_cast<std::uint64_t>(whole)
                                                     : encode(dtype, static_cast<double>(whole));
}

}  // namespace wgops::reference
