#include "reference/reference.hpp"

#include <algorithm>
#include <cmath>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/operator.hpp"
#include "reference/decomposed.hpp"
#include "reference/graph.hpp"
#include "reference/operator.hpp"

namespace wgops::reference {

namespace {

const Operator* find_reference(std::string_view op) {
  static const std::vector<Operator> all = [] {
    std::vector<Operator> operators{kBiasAdd, kResize, kTile, kTranspose, kWhere};
    for (const auto& more :
         {activation_operators(), attention_operators(), elementwise_operators(), gather_point_operators(),
          movement_operators(), normalization_operators(), primitive_operators(), recurrent_operators(),
          region_operators(), product_operators(), reduction_operators(), window_operators()})
      operators.insert(operators.end(), more.begin(), more.end());
    return operators;
  }();
  const auto found = std::ranges::find(all, ops::get_primitive(op).id, &Operator::id);
  return found != all.end() ? &*found : nullptr;
}

Estimator decomposed_estimator(const Request& request, std::span<const Source> inputs, std::size_t output) {
  graph::Network network = decomposed(request);
  network.outputs = {network.outputs[output]};
  network.drop_unneeded();
  const auto result = std::make_shared<Result>(estimate(network, {.inputs = request.inputs}, inputs)[0]);
  return [result](std::uint64_t index) {
    const std::uint64_t bits = result->values.bits(index);
    if (result->accuracy.moves) return Estimate{bits};
    const double relative = result->accuracy.relative * std::abs(decode(result->values.spec.dtype, bits));
    return Estimate{bits, result->accuracy.absolute + relative};
  };
}

const Operator& operator_of(const Request& request) {
  static const Operator kDecomposed = estimating("", decomposed_estimator, [](const Request& own) {
    return cost(decomposed(own), {.inputs = own.inputs});
  });
  if (const Operator* op = find_reference(request.op)) return *op;
  if (is_decomposed(request.op)) return kDecomposed;
  fail<Unsupported>("{} has no CPU reference", request.op);
}

Request with_outputs(Request request) {
  request.outputs = ops::infer_unlabelled(ops::get_primitive(request.op), request);
  return request;
}

/// The request for one output alone. Each of a Split's is a Slice.
Request single_output(const Request& request, std::size_t output) {
  if (ops::get_primitive(request.op).name() != "Split") return request;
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

HostTensor whole_tensor(const TensorSpec& spec, const Source& source) {
  if (const auto* cycle = source.target<Cycle>(); cycle != nullptr && cycle->list->spec == spec)
    return *cycle->list;
  HostTensor tensor(spec);
  for (std::uint64_t i = 0, count = spec.elements(); i < count; ++i) tensor.set_bits(i, source(i));
  return tensor;
}

/// All of an output if `indices` is null. `tensors` holds the inputs if they are at hand.
Result estimate_output(const Request& request, std::span<const Source> inputs,
                       std::span<const HostTensor> tensors, std::size_t output, const Indices* indices) {
  const Request single = single_output(request, output);
  const Operator& op = operator_of(single);
  const Accuracy own = op.accuracy ? op.accuracy(single) : Accuracy{};
  const TensorSpec& spec = request.outputs[output];
  const std::uint64_t elements = spec.elements();
  if (indices == nullptr && op.evaluate && elements > 0) {
    std::vector<HostTensor> copies(tensors.empty() ? inputs.size() : 0);
    for (std::size_t i = 0; i < copies.size(); ++i) copies[i] = whole_tensor(request.inputs[i], inputs[i]);
    return {op.evaluate(single, tensors.empty() ? copies : tensors), own};
  }
  const std::uint64_t count = indices != nullptr ? indices->size() : elements;
  Result result{HostTensor(indices != nullptr ? TensorSpec{spec.dtype, {std::ssize(*indices)}} : spec), own,
                std::vector<float>(own.by_element ? count : 0)};
  if (count == 0) return result;
  if (indices != nullptr && std::ranges::max(*indices) >= elements)
    fail("index {} is outside {}", std::ranges::max(*indices), to_string(spec));
  const Estimator estimator = output_estimator(request, inputs, output);
  for (std::uint64_t i = 0; i < count; ++i) {
    const Estimate element = estimator(indices != nullptr ? (*indices)[i] : i);
    result.values.set_bits(i, element.bits);
    // Beside an infinity or a NaN no bound holds, so the element must be exact.
    if (own.by_element && std::isfinite(element.error)) result.errors[i] = static_cast<float>(element.error);
  }
  return result;
}

void check_count(const Request& request, std::size_t inputs) {
  if (inputs != request.inputs.size())
    fail("got {} inputs for a request of {}", inputs, request.inputs.size());
}

}  // namespace

bool is_decomposed(std::string_view op) {
  return ops::get_primitive(op).decompose && find_reference(op) == nullptr;
}

std::vector<Source> sources_of(std::span<const HostTensor> tensors) {
  std::vector<Source> sources;
  sources.reserve(tensors.size());
  for (const HostTensor& tensor : tensors)
    sources.emplace_back(Cycle({std::shared_ptr<const HostTensor>(), &tensor}));
  return sources;
}

std::vector<Result> estimate(const Request& request, std::span<const Source> inputs,
                             std::span<const Indices> samples) {
  const Request full = with_outputs(request);
  check_count(full, inputs.size());
  if (is_decomposed(full.op)) return estimate(decomposed(full), {.inputs = full.inputs}, inputs, samples);
  std::vector<Result> results;
  results.reserve(full.outputs.size());
  for (std::size_t i = 0; i < full.outputs.size(); ++i)
    results.push_back(estimate_output(full, inputs, {}, i, samples.empty() ? nullptr : &samples[i]));
  return results;
}

std::vector<HostTensor> evaluate(const Request& request, std::span<const HostTensor> inputs) {
  const Request full = with_outputs(request);
  check_count(full, inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].spec != full.inputs[i]) {
      fail("input {} is {}, but the request says {}", i, to_string(inputs[i].spec),
           to_string(full.inputs[i]));
    }
  }
  if (is_decomposed(full.op)) return evaluate(decomposed(full), {.inputs = full.inputs}, inputs);
  const std::vector<Source> sources = sources_of(inputs);
  std::vector<HostTensor> outputs;
  outputs.reserve(full.outputs.size());
  for (std::size_t i = 0; i < full.outputs.size(); ++i)
    outputs.push_back(estimate_output(full, sources, inputs, i, nullptr).values);
  return outputs;
}

HostTensor sample(const Request& request, std::span<const Source> inputs,
                  std::span<const std::uint64_t> indices, std::size_t output) {
  const Request full = with_outputs(request);
  check_count(full, inputs.size());
  const Indices chosen(indices.begin(), indices.end());
  return estimate_output(full, inputs, {}, output, &chosen).values;
}

Estimator output_estimator(const Request& request, std::span<const Source> inputs, std::size_t output) {
  const Request single = single_output(request, output);
  const Operator& op = operator_of(single);
  if (op.estimator) return op.estimator(request, inputs, output);
  return [source = op.source(single, inputs)](std::uint64_t index) { return Estimate{source(index)}; };
}

Accuracy accuracy(const Request& request) {
  const Request single = single_output(with_outputs(request), 0);
  const Operator& op = operator_of(single);
  return op.accuracy ? op.accuracy(single) : Accuracy{};
}

Cost cost(const Request& request) {
  const Request full = with_outputs(request);
  const Request single = single_output(full, 0);
  const Operator& op = operator_of(single);
  Cost total = op.cost ? op.cost(full) : Cost{};
  for (const TensorSpec& output : full.outputs)
    total.whole += kElementCost * static_cast<double>(output.elements());
  total.element += kElementCost;
  return total;
}

bool has_sums(std::string_view op) {
  const Operator* found = find_reference(op);
  return is_decomposed(op) || (found != nullptr && found->estimator && found->accuracy);
}

Operator estimating(std::string_view id, decltype(Operator::estimator) estimator,
                    decltype(Operator::cost) cost) {
  const auto own_errors = [](const Request&) { return Accuracy{.moves = false, .by_element = true}; };
  return {id, {}, {}, own_errors, std::move(estimator), std::move(cost)};
}

double float_attribute(const Request& request, std::string_view name, double usual) {
  return static_cast<float>(get_float(request.attributes, name).value_or(usual));
}

std::size_t axis_attribute(const Request& request, std::int64_t usual) {
  const auto axis = static_cast<std::int64_t>(number_of(request, "axis", DType::int64).value_or(usual));
  return axis < 0 ? axis + std::ssize(request.inputs[0].shape) : axis;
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
