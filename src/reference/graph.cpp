#include "reference/graph.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>

#include "core/dtype.hpp"
#include "graph/plan.hpp"
#include "ops/host_operand.hpp"
#include "reference/operator.hpp"

namespace wgops::reference {
namespace {

using graph::Id;
using graph::TensorInfo;

constexpr std::uint64_t kTrials = 2048;
/// The trials see most of the worst case, not all of it.
constexpr double kMargin = 2;
/// A small output gets more trials of the whole graph, for as long as they are cheap.
constexpr std::uint64_t kMaxSeeds = 16;
constexpr double kTrialsCost = 1e8;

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

/// Moves an element up or down by its whole error.
struct Nudge {
  DType dtype;
  double absolute;
  double relative;
  std::uint64_t salt;

  std::uint64_t operator()(std::uint64_t index, const Estimate& exact) const {
    const double value = decode(dtype, exact.bits);
    const double distance = absolute + exact.error + relative * std::abs(value);
    if (!std::isfinite(distance) || distance == 0) return exact.bits;
    const std::uint64_t mixed = (index * 0x9e3779b97f4a7c15 ^ salt) * 0xbf58476d1ce4e5b9;
    const bool up = ((mixed ^ mixed >> 29) * 0x94d049bb133111eb >> 63) == 0;
    return encode(dtype, up ? value + distance : value - distance);
  }
};

/// How a walk gets its tensors.
enum class Pace {
  whole,      ///< each at once, node by node: linear in the graph
  by_element  ///< each element on demand, from the elements that it needs
};

/// Every output of a network. A `seed` other than 0 moves the results that may be inexact, but the host
/// operands stay those of the `exact` walk.
class Walk {
 public:
  Walk(const graph::Network& network, const Request& request, std::span<const Source> inputs, Pace pace,
       std::uint64_t seed = 0, const Walk* exact = nullptr)
      : tensors_(exact != nullptr ? exact->tensors_ : given_tensors(network, request)),
        sources_(tensors_.size()),
        pace_(pace),
        seed_(seed),
        errors_(tensors_.size()) {
    for (Id id = 0; id < tensors_.size(); ++id) {
      if (tensors_[id].data) sources_[id] = Cycle(tensors_[id].data);
    }
    auto next = inputs.begin();
    for (const graph::Input& input : network.inputs) {
      if (!input.on_host) sources_[input.id] = *next++;
    }
    std::vector<std::size_t> readers(tensors_.size());
    for (const Id id : network.outputs) ++readers[id];
    for (const graph::Node& node : network.nodes) {
      for (const Id id : node.all_inputs()) ++readers[id];
    }
    for (const graph::Node& node : network.nodes) {
      add(network, node);
      for (const Id id : node.all_inputs()) {
        if (--readers[id] == 0) sources_[id] = nullptr;
      }
    }
  }

  const Source& source(Id id) const { return sources_[id]; }
  const TensorSpec& spec(Id id) const { return tensors_[id].spec; }
  /// The relative errors along the way to a tensor since the last long sum, added up. Nothing if all its
  /// nodes only move data.
  std::optional<double> relative_error(Id id) const { return errors_[id]; }

  /// All of a tensor if `indices` is null.
  HostTensor values(Id id, const Indices* indices = nullptr) const {
    const auto* cycle = sources_[id].target<Cycle>();
    if (indices == nullptr && cycle != nullptr && cycle->list->spec == spec(id)) return *cycle->list;
    HostTensor result(indices != nullptr ? TensorSpec{spec(id).dtype, {std::ssize(*indices)}} : spec(id));
    for (std::uint64_t i = 0, count = result.spec.elements(); i < count; ++i)
      result.set_bits(i, sources_[id](indices != nullptr ? (*indices)[i] : i));
    return result;
  }

 private:
  void add(const graph::Network& network, const graph::Node& node) {
    for (const auto& [operand, id] : node.host_operands) {
      if (!tensors_[id].data && spec(id).elements() <= ops::kMaxHostOperandElements)
        tensors_[id].data = std::make_shared<const HostTensor>(values(id));
    }
    const Request request = node_request(network, node, tensors_);
    if (pace_ == Pace::whole) arguments_.clear();
    std::vector<Source>& inputs = arguments_.emplace_back();
    std::optional<double> earlier;
    for (const Id id : node.inputs) {
      inputs.push_back(sources_[id]);
      if (errors_[id]) earlier = std::max(earlier.value_or(0), *errors_[id]);
    }
    std::vector<Result> results = pace_ == Pace::whole ? estimate(request, inputs) : std::vector<Result>();
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const Id id = node.outputs[i];
      const Accuracy own = pace_ == Pace::whole ? results[i].accuracy : accuracy(request);
      tensors_[id].spec = request.outputs[i];
      errors_[id] = own.by_element ? std::nullopt : earlier;
      if (spec(id).elements() == 0) continue;
      const std::optional<Nudge> nudge = own.moves ? std::nullopt : account(id, own, request, inputs);
      sources_[id] = pace_ == Pace::whole ? stored(std::move(results[i]), nudge)
                                          : on_demand(output_estimator(request, inputs, i), nudge);
    }
  }

  static Source stored(Result result, const std::optional<Nudge>& nudge) {
    for (std::uint64_t i = 0, count = result.values.spec.elements(); nudge && i < count; ++i)
      result.values.set_bits(
          i, (*nudge)(i, {result.values.bits(i), result.errors.empty() ? 0 : result.errors[i]}));
    return Cycle(std::make_shared<const HostTensor>(std::move(result.values)));
  }

  static Source on_demand(Estimator estimator, const std::optional<Nudge>& nudge) {
    return remembering([estimator = std::move(estimator), nudge](std::uint64_t index) {
      return nudge ? (*nudge)(index, estimator(index)) : estimator(index).bits;
    });
  }

  /// Notes a result's relative error. Returns how this walk moves it.
  std::optional<Nudge> account(Id id, const Accuracy& own, const Request& request,
                               std::span<const Source> inputs) {
    const DType dtype = spec(id).dtype;
    const bool casts = request.op.starts_with("ai.onnx.Cast");
    const double relative = own.relative + (is_float(dtype) && !casts ? last_place(dtype) : 0);
    errors_[id] = errors_[id].value_or(0) + relative +
                  (is_float(dtype) && casts && errors_[id] > 0 ? last_place(dtype) : 0);
    if (seed_ == 0 || (relative == 0 && own.absolute == 0 && own.of_inputs == 0 && !own.by_element))
      return {};
    const double of_inputs = own.of_inputs > 0 ? own.of_inputs * largest_magnitude(request, inputs) : 0;
    const double absolute = is_float(dtype) ? own.absolute + of_inputs : own.by_element ? own.absolute : 1;
    return Nudge{dtype, absolute, relative, seed_ * 7919 + id};
  }

  std::vector<TensorInfo> tensors_;
  std::vector<Source> sources_;
  Pace pace_;
  std::uint64_t seed_;
  std::vector<std::optional<double>> errors_;
  std::deque<std::vector<Source>> arguments_;  ///< that the sources refer to
};

/// Widens the result's accuracy to hold what a trial gave.
void widen(Result& result, Id id, const Walk& exact, const Walk& moved, const Indices* indices,
           std::uint64_t trials) {
  const auto distance = [&, dtype = exact.spec(id).dtype](std::uint64_t index) {
    const double apart =
        std::abs(decode(dtype, moved.source(id)(index)) - decode(dtype, exact.source(id)(index)));
    return std::isfinite(apart) ? kMargin * apart : 0;
  };
  const std::uint64_t elements = exact.spec(id).elements();
  for (std::uint64_t trial = 0; trial < std::min(elements, trials); ++trial)
    result.accuracy.absolute = std::max(result.accuracy.absolute, distance(trial_index(trial, elements)));
  for (std::size_t i = 0; i < result.errors.size(); ++i)
    result.errors[i] =
        std::max(result.errors[i], static_cast<float>(distance(indices != nullptr ? (*indices)[i] : i)));
}

}  // namespace

std::vector<HostTensor> evaluate(const graph::Network& network, const Request& request,
                                 std::span<const HostTensor> inputs) {
  const Walk walk(network, request, sources_of(inputs), Pace::whole);
  std::vector<HostTensor> outputs;
  outputs.reserve(network.outputs.size());
  for (const Id id : network.outputs) outputs.push_back(walk.values(id));
  return outputs;
}

std::vector<Result> estimate(const graph::Network& network, const Request& request,
                             std::span<const Source> inputs, std::span<const Indices> samples, bool trials) {
  const Cost work = cost(network, request);
  const bool sums = has_sums(network);
  double wanted = kTrials;
  for (const Indices& indices : samples) wanted += static_cast<double>(indices.size());
  const bool few = wanted * work.element < work.whole && !(sums && samples.empty());
  const Pace trial_pace = few ? Pace::by_element : Pace::whole;
  const Walk exact(network, request, inputs, samples.empty() ? Pace::whole : trial_pace);

  std::vector<Result> results;
  results.reserve(network.outputs.size());
  std::uint64_t seeds = 0;
  for (const Id id : network.outputs) {
    Result& result =
        results.emplace_back(Result{exact.values(id, samples.empty() ? nullptr : &samples[results.size()])});
    const TensorSpec& spec = exact.spec(id);
    const std::optional<double> relative = exact.relative_error(id);
    if (!trials || !relative || spec.elements() == 0) continue;
    result.accuracy = {.moves = false, .relative = is_float(spec.dtype) ? *relative : 0, .by_element = sums};
    result.errors.resize(sums ? result.values.spec.elements() : 0);
    seeds = std::max(seeds, std::clamp<std::uint64_t>(kTrials / spec.elements(), 1, kMaxSeeds));
  }
  // An element of a long sum is costly, and there each checked element gets a trial of its own as well.
  const std::uint64_t places =
      few && sums
          ? static_cast<std::uint64_t>(std::clamp<double>(kTrialsCost / 4 / work.element, 128, kTrials))
          : kTrials;
  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    const Walk moved(network, request, inputs, trial_pace, seed, &exact);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!results[i].accuracy.moves)
        widen(results[i], network.outputs[i], exact, moved, samples.empty() ? nullptr : &samples[i], places);
    }
    if (!few && static_cast<double>(seed) * work.whole > kTrialsCost) break;
  }
  return results;
}

Cost cost(const graph::Network& network, const Request& request) {
  const graph::Resolved resolved = graph::resolve(network, request);
  std::vector<double> of_element(network.names.size(), 1);
  Cost total;
  for (std::size_t i = 0; i < network.nodes.size(); ++i) {
    const std::optional<Request>& own = resolved.requests[i];
    if (!own) continue;
    const Cost node = cost(*own);
    total.whole += node.whole;
    double operands = 0;
    for (const Id id : network.nodes[i].inputs) operands += of_element[id];
    for (const Id id : network.nodes[i].outputs)
      of_element[id] = node.element + std::max(node.element - kElementCost, 1.0) * operands;
  }
  for (const Id id : network.outputs) total.element = std::max(total.element, of_element[id]);
  return total;
}

bool has_sums(const graph::Network& network) {
  return std::ranges::any_of(network.nodes, [](const graph::Node& node) { return has_sums(node.op->id); });
}

}  // namespace wgops::reference
