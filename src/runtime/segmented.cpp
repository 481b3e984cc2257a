#include "runtime/segmented.hpp"

#include <algorithm>
#include <random>
#include <unordered_map>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/common.hpp"
#include "ops/host_operand.hpp"
#include "runtime/datum.hpp"

namespace wgops::runtime {
namespace {

using Data = std::vector<Datum>;

Data joined(Data first, std::span<const Datum> second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// One of a Scan's lists, with a number for each of `count` operands.
Ints scan_list(const graph::Node& node, std::string_view name, std::size_t count) {
  Ints list = get_ints(node.attributes, name).value_or(Ints(count, 0));
  if (list.size() != count) fail("{} is {}, but must have {} numbers", name, list, count);
  return list;
}

}  // namespace

class Segmented::Run {
 public:
  Run(const Device& device, std::uint64_t max_loop_trips, const KernelChoice& kernel,
      std::vector<Part>* parts)
      : device_(device),
        max_loop_trips_(max_loop_trips),
        options_{.kernel = {.tunables = kernel.tunables}},
        parts_(parts) {}

  Task<Data> graph(const Segmented& model, const Data& inputs) {
    std::unordered_map<graph::Id, Datum> data;
    for (std::size_t i = 0; i < inputs.size(); ++i) data.emplace(model.inputs_[i], inputs[i]);
    for (const auto& [id, values] : model.constants_) data.emplace(id, values);
    const auto fetch = [&](const std::vector<graph::Id>& ids) {
      Data found;
      found.reserve(ids.size());
      for (const graph::Id id : ids) found.push_back(data.at(id));
      return found;
    };
    for (const Step& step : model.steps_) {
      const graph::Segment& segment = step.segment;
      const Data given = fetch(segment.inputs);
      Task<Data> task = segment.control ? control(step, given) : network(step, given);
      co_await task.finished();
      const Data results =
          segment.control ? with_context(segment.control->label, [&] { return task.get(); }) : task.get();
      for (std::size_t i = 0; i < segment.outputs.size(); ++i) data.emplace(segment.outputs[i], results[i]);
      for (const graph::Id id : segment.last_used) data.erase(id);
    }
    co_return fetch(model.outputs_);
  }

 private:
  Task<Data> network(const Step& step, const Data& inputs) {
    std::vector<Tensor> tensors;
    Attributes values;
    for (const graph::Input& input : step.network->network.inputs) {
      const Datum& datum = inputs[tensors.size()];
      tensors.push_back(datum.on(device_));
      if (!input.on_host) continue;
      graph::check_host_input(input, datum.spec());
      const HostTensor* known = co_await datum.values();
      values.emplace(input.value_name(), ops::to_attribute(*known));
    }
    const Prepared call =
        prepare(device_, {.model = step.network}, tensors, values, options_, Shaders::general);
    call.run();
    if (parts_ != nullptr) parts_->push_back({call, &step.network->network});
    co_return Data(call.outputs().begin(), call.outputs().end());
  }

  Task<Data> control(const Step& step, Data inputs) {
    const graph::Node& node = *step.segment.control;
    const std::string_view name = node.op->name();
    if (name == "Read") co_return inputs;
    if (name == "Key") co_return Data(1, Datum::scalar(DType::uint32, std::random_device()()));
    const Data captured(inputs.end() - static_cast<std::ptrdiff_t>(node.captures), inputs.end());
    inputs.erase(inputs.end() - std::ssize(captured), inputs.end());
    if (name == "Loop") co_return co_await loop(step, inputs, captured);
    if (name == "Scan") co_return co_await scan(step, inputs, captured);
    const std::int64_t condition = co_await inputs[0].number("cond");
    co_return co_await graph(step.bodies[condition != 0 ? 0 : 1], captured);
  }

  Task<Data> loop(const Step& step, const Data& inputs, const Data& captured) {
    const graph::Node& node = *step.segment.control;
    std::int64_t most = std::numeric_limits<std::int64_t>::max();
    if (inputs[0].given()) most = co_await inputs[0].number("M");
    // The condition, and then the states.
    Data carried(inputs.begin() + 1, inputs.end());
    const bool asks = carried[0].given() || !inputs[0].given();
    if (!carried[0].given()) carried[0] = Datum::scalar(DType::boolean, 1);
    std::vector<Data> stacks(step.bodies[0].outputs_.size() - carried.size());
    for (std::int64_t trip = 0; trip < most; ++trip) {
      if (asks) {
        const std::int64_t condition = co_await carried[0].number("cond");
        if (condition == 0) break;
      }
      if (++trips_ > max_loop_trips_)
        fail<Unsupported>("it takes the run past the limit of {} trips, which max_loop_trips raises",
                          max_loop_trips_);
      const Data arguments = joined(joined({Datum::scalar(DType::int64, trip)}, carried), captured);
      next_trip(co_await graph(step.bodies[0], arguments), carried, stacks);
    }
    Data results(carried.begin() + 1, carried.end());
    for (std::size_t i = 0; i < stacks.size(); ++i)
      results.push_back(stacked(stacks[i], 0, node.bodies[0].declared[carried.size() + i]));
    co_return results;
  }

  Task<Data> scan(const Step& step, const Data& inputs, const Data& captured) {
    const graph::Node& node = *step.segment.control;
    const std::span sliced = std::span(inputs).last(get_int(node.attributes, "num_scan_inputs").value());
    Data states(inputs.begin(), inputs.end() - std::ssize(sliced));
    Ints axes = scan_list(node, "scan_input_axes", sliced.size());
    const Ints backward = scan_list(node, "scan_input_directions", sliced.size());
    std::int64_t length = 0;
    for (std::size_t i = 0; i < sliced.size(); ++i) {
      const Shape& shape = sliced[i].spec().shape;
      const std::int64_t own = shape[ops::resolve_axis("one of scan_input_axes", axes[i], shape.size())];
      if (i > 0 && own != length) fail("one input has {} slices, and another {}", length, own);
      length = own;
    }
    std::vector<Data> stacks(step.bodies[0].outputs_.size() - states.size());
    for (std::int64_t trip = 0; trip < length; ++trip) {
      Data arguments = states;
      // The index is a tensor, so that one plan serves every trip.
      for (std::size_t i = 0; i < sliced.size(); ++i) {
        const Datum index = Datum::scalar(DType::int64, backward[i] != 0 ? length - 1 - trip : trip);
        arguments.emplace_back(
            device_.call("Gather", {sliced[i].on(device_), index.on(device_)}, {{"axis", axes[i]}})[0]);
      }
      arguments = joined(std::move(arguments), captured);
      next_trip(co_await graph(step.bodies[0], arguments), states, stacks);
    }
    axes = scan_list(node, "scan_output_axes", stacks.size());
    const Ints reversed = scan_list(node, "scan_output_directions", stacks.size());
    Data results = states;
    for (std::size_t i = 0; i < stacks.size(); ++i) {
      if (reversed[i] != 0) std::ranges::reverse(stacks[i]);
      results.push_back(stacked(stacks[i], axes[i], node.bodies[0].declared[states.size() + i]));
    }
    co_return results;
  }

  static void next_trip(const Data& results, Data& carried, std::vector<Data>& stacks) {
    std::copy_n(results.begin(), carried.size(), carried.begin());
    for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(results[carried.size() + i]);
  }

  /// Along a new axis. With no slices, `declared` is the spec of one.
  Datum stacked(const Data& slices, std::int64_t axis, const TensorSpec& declared) {
    TensorSpec spec = slices.empty() ? declared : slices[0].spec();
    const std::size_t position = ops::resolve_axis("one of scan_output_axes", axis, spec.shape.size() + 1);
    std::vector<Tensor> parts;
    for (const Datum& slice : slices) {
      if (slice.spec() != spec)
        fail("an output is {} on one trip and {} on another", to_string(spec), to_string(slice.spec()));
      parts.push_back(device_.call("Unsqueeze", {slice.on(device_)}, {{"axes", Ints{axis}}})[0]);
    }
    constexpr std::size_t kPartsAtOnce = 64;
    while (parts.size() > 1) {
      std::vector<Tensor> longer;
      for (std::size_t first = 0; first < parts.size(); first += kPartsAtOnce) {
        const std::span some = std::span(parts).subspan(first, std::min(kPartsAtOnce, parts.size() - first));
        longer.push_back(device_.call("Concat", {some.begin(), some.end()}, {{"axis", axis}})[0]);
      }
      parts = std::move(longer);
    }
    spec.shape.insert(spec.shape.begin() + static_cast<std::ptrdiff_t>(position), 0);
    return Datum(parts.empty() ? device_.empty(spec) : parts[0]);
  }

  const Device& device_;
  std::uint64_t max_loop_trips_;
  CallOptions options_;
  std::vector<Part>* parts_;
  std::uint64_t trips_ = 0;
};

Segmented::Segmented(const Device& device, const graph::Network& network, const OnProgress& on_progress,
                     std::uint64_t max_loop_trips)
    : max_loop_trips_(max_loop_trips) {
  graph::Segments segments = graph::split(network);
  for (const graph::Input& input : network.inputs) inputs_.push_back(input.id);
  outputs_ = std::move(segments.outputs);
  constants_ = std::move(segments.constants);
  for (graph::Segment& segment : segments.all) {
    Step step;
    if (segment.control) {
      for (graph::Body& body : segment.control->bodies)
        step.bodies.emplace_back(device, *std::exchange(body.network, nullptr), on_progress, max_loop_trips);
    } else {
      step.network = load_network(device, std::exchange(segment.network, {}), on_progress);
    }
    step.segment = std::move(segment);
    steps_.push_back(std::move(step));
  }
}

Task<std::vector<Tensor>> Segmented::run(const LoadedNetwork& whole, const std::vector<Tensor>& inputs,
                                         const Attributes& host_values, const CallOptions& options,
                                         std::vector<Part>* parts) const {
  const graph::Network& network = whole.network;
  if (!options.outputs.empty() && options.outputs.size() != outputs_.size())
    fail("got {} outputs, but the model has {}", options.outputs.size(), network.output_names());
  Request request{.attributes = host_values};
  std::ranges::transform(inputs, std::back_inserter(request.inputs), &Tensor::spec);
  const std::vector<graph::TensorInfo> given = given_tensors(network, request);
  Data data;
  auto next = inputs.begin();
  for (const graph::Input& input : network.inputs)
    data.push_back(input.on_host ? Datum(given[input.id].data) : Datum(*next++));

  Run run(whole.device, max_loop_trips_, options.kernel, parts);
  const Data results = co_await run.graph(*this, data);
  std::vector<Tensor> outputs;
  for (const Datum& result : results) {
    const std::size_t i = outputs.size();
    if (!options.outputs.empty() && options.outputs[i].spec() != result.spec())
      fail("output '{}' is declared as {}, but the result is {}", network.output_names()[i],
           to_string(options.outputs[i].spec()), to_string(result.spec()));
    outputs.push_back(options.outputs.empty() ? whole.device.empty(result.spec()) : options.outputs[i]);
  }
  // Copied, since a result may be an input, or another result.
  for (std::size_t i = 0; i < outputs.size(); ++i)
    whole.device.call("Identity", {results[i].on(whole.device)}, {}, {.outputs = {outputs[i]}});
  co_return outputs;
}

}  // namespace wgops::runtime
