#include "reference/graph.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>

#include "core/dtype.hpp"
#include "ops/host_operand.hpp"

namespace wgops::reference {
namespace {

using graph::Id;
using graph::TensorInfo;

constexpr std::uint64_t kTrials = 2048;
/// The trials see most of the worst case, not all of it.
constexpr double kMargin = 2;

/// Spread over a tensor, out of step with its rows.
std::uint64_t trial_index(std::uint64_t trial, std::uint64_t elements) {
  return (elements <= kTrials ? trial : trial * 2654435761) % elements;
}

/// A tensor that several nodes read at the same place is computed once.
Source remembering(Source source) {
  using Last = std::optional<std::pair<std::uint64_t, std::uint64_t>>;
  return [source = std::move(source), last = std::make_shared<Last>()](std::uint64_t index) {
    if (!*last || (*last)->first != index) *last = {index, source(index)};
    return (*last)->second;
  };
}

double largest_magnitude(const Request& request, std::span<const Source> inputs) {
  double largest = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const TensorSpec& spec = request.inputs[i];
    for (std::uint64_t trial = 0; trial < std::min<std::uint64_t>(spec.elements(), 256); ++trial) {
      const double value = std::abs(decode(spec.dtype, inputs[i](trial_index(trial, spec.elements()))));
      if (std::isfinite(value)) largest = std::max(largest, value);
    }
  }
  return largest;
}

/// Every tensor of a network, element by element. A `seed` other than 0 moves the results that may be
/// inexact, but the host operands stay those of the `exact` walk.
class Walk {
 public:
  Walk(const graph::Network& network, const Request& request, std::span<const Source> inputs,
       std::uint64_t seed, const Walk* exact = nullptr)
      : tensors_(exact != nullptr ? exact->tensors_ : given_tensors(network, request)),
        sources_(tensors_.size()),
        seed_(seed),
        errors_(tensors_.size()) {
    for (Id id = 0; id < tensors_.size(); ++id) {
      if (tensors_[id].data)
        sources_[id] = [data = tensors_[id].data](std::uint64_t index) { return data->bits(index); };
    }
    auto next = inputs.begin();
    for (const graph::Input& input : network.inputs) {
      if (!input.on_host) sources_[input.id] = *next++;
    }
    for (const graph::Node& node : network.nodes) add(network, node);
  }

  const Source& source(Id id) const { return sources_[id]; }
  const TensorSpec& spec(Id id) const { return tensors_[id].spec; }
  /// The relative errors along the way to a tensor, added up. Nothing if all its nodes only move data.
  std::optional<double> relative_error(Id id) const { return errors_[id]; }

 private:
  void add(const graph::Network& network, const graph::Node& node) {
    for (const auto& [operand, id] : node.host_operands) {
      if (tensors_[id].data || spec(id).elements() > ops::kMaxHostOperandElements) continue;
      HostTensor values(spec(id));
      for (std::uint64_t i = 0; i < values.spec.elements(); ++i) values.set_bits(i, sources_[id](i));
      tensors_[id].data = std::make_shared<const HostTensor>(std::move(values));
    }
    const Request request = node_request(network, node, tensors_);
    std::vector<Source>& inputs = arguments_.emplace_back();
    std::optional<double> earlier;
    for (const Id id : node.inputs) {
      inputs.push_back(sources_[id]);
      if (errors_[id]) earlier = std::max(earlier.value_or(0), *errors_[id]);
    }
    const Accuracy own = accuracy(request);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const Id id = node.outputs[i];
      tensors_[id].spec = request.outputs[i];
      errors_[id] = earlier;
      if (spec(id).elements() == 0) continue;
      sources_[id] = output_source(request, inputs, i);
      if (!own.moves) move_result(id, own, request, inputs);
      sources_[id] = remembering(std::move(sources_[id]));
    }
  }

  void move_result(Id id, const Accuracy& own, const Request& request, std::span<const Source> inputs) {
    const DType dtype = spec(id).dtype;
    const bool casts = request.op.starts_with("ai.onnx.Cast");
    const double relative = own.relative + (is_float(dtype) && !casts ? last_place(dtype) : 0);
    errors_[id] = errors_[id].value_or(0) + relative +
                  (is_float(dtype) && casts && errors_[id] > 0 ? last_place(dtype) : 0);
    if (seed_ == 0 || (relative == 0 && own.of_inputs == 0)) return;
    const double absolute =
        is_float(dtype)
            ? own.absolute + (own.of_inputs > 0 ? own.of_inputs * largest_magnitude(request, inputs) : 0)
            : 1;
    sources_[id] = [=, exact = sources_[id], salt = seed_ * 7919 + id](std::uint64_t index) {
      const double value = decode(dtype, exact(index));
      const std::uint64_t mixed = (index * 0x9e3779b97f4a7c15 ^ salt) * 0xbf58476d1ce4e5b9;
      const double direction = ((mixed ^ mixed >> 29) * 0x94d049bb133111eb >> 63) == 0 ? 1 : -1;
      return encode(
          dtype, std::isfinite(value) ? value + direction * (absolute + relative * std::abs(value)) : value);
    };
  }

  std::vector<TensorInfo> tensors_;
  std::vector<Source> sources_;
  std::uint64_t seed_;
  std::vector<std::optional<double>> errors_;
  std::deque<std::vector<Source>> arguments_;  ///< that the sources refer to
};

}  // namespace

std::vector<HostTensor> evaluate(const graph::Network& network, const Request& request,
                                 std::span<const HostTensor> inputs) {
  std::vector<TensorInfo> tensors = given_tensors(network, request);
  auto next = inputs.begin();
  for (const graph::Input& input : network.inputs) {
    if (!input.on_host) tensors[input.id].data = std::make_shared<const HostTensor>(*next++);
  }
  for (const graph::Node& node : network.nodes) {
    std::vector<HostTensor> arguments;
    arguments.reserve(node.inputs.size());
    for (const Id id : node.inputs) arguments.push_back(*tensors[id].data);
    std::vector<HostTensor> results = evaluate(node_request(network, node, tensors), arguments);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const auto result = std::make_shared<const HostTensor>(std::move(results[i]));
      tensors[node.outputs[i]] = {result->spec, result};
    }
  }
  std::vector<HostTensor> outputs;
  outputs.reserve(network.outputs.size());
  for (const Id id : network.outputs) outputs.push_back(*tensors[id].data);
  return outputs;
}

HostTensor sample(const graph::Network& network, const Request& request, std::span<const Source> inputs,
                  std::span<const std::uint64_t> indices, std::size_t output) {
  const Walk walk(network, request, inputs, 0);
  const Id id = network.outputs[output];
  HostTensor result({walk.spec(id).dtype, {std::ssize(indices)}});
  for (std::size_t i = 0; i < indices.size(); ++i) result.set_bits(i, walk.source(id)(indices[i]));
  return result;
}

Accuracy accuracy(const graph::Network& network, const Request& request, std::span<const Source> inputs,
                  std::size_t output) {
  const Walk exact(network, request, inputs, 0);
  const Id id = network.outputs[output];
  const TensorSpec& spec = exact.spec(id);
  if (!exact.relative_error(id) || spec.elements() == 0) return {};
  Accuracy result{.moves = false, .relative = is_float(spec.dtype) ? *exact.relative_error(id) : 0};
  const std::uint64_t trials = std::min(spec.elements(), kTrials);
  for (std::uint64_t seed = 1; seed <= std::min<std::uint64_t>(kTrials / trials, 16); ++seed) {
    const Walk moved(network, request, inputs, seed, &exact);
    for (std::uint64_t trial = 0; trial < trials; ++trial) {
      const std::uint64_t index = trial_index(trial, spec.elements());
      const double distance =
          std::abs(decode(spec.dtype, moved.source(id)(index)) - decode(spec.dtype, exact.source(id)(index)));
      if (std::isfinite(distance)) result.absolute = std::max(result.absolute, kMargin * distance);
    }
  }
  return result;
}

}  // namespace wgops::reference
