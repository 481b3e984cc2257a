#include "cases/expected.hpp"

#include <algorithm>
#include <cmath>

#include "core/dtype.hpp"
#include "reference/graph.hpp"

namespace wgops::cases {
namespace {

/// The largest finite magnitude: over the whole of a list, and over a spread of elements of any other fill.
double magnitude(const TensorSpec& spec, const Fill& fill) {
  const std::uint64_t elements = spec.elements();
  const auto* given = std::get_if<fill::Listed>(&fill);
  const std::uint64_t count = std::min(elements, given != nullptr ? given->list->spec.elements() : 4096);
  const reference::Source source = make_source(spec, fill);
  double largest = 0;
  for (std::uint64_t i = 0; i < count; ++i) {
    // A prime stride does not fall in step with a periodic fill.
    const std::uint64_t index = given != nullptr || count == elements ? i : i * 2654435761 % elements;
    const double value = std::abs(decode(spec.dtype, source(index)));
    if (std::isfinite(value)) largest = std::max(largest, value);
  }
  return largest;
}

/// Whether the tolerance is the case's own, whatever the operator.
bool states_tolerance(const Case& test, const Expectation& output) {
  return test.max_error || output.by_value || output.tolerance > 0 || output.relative_tolerance > 0;
}

bool needs_reference(const Case& test) {
  return std::ranges::any_of(test.outputs, [&](const Expectation& output) {
    return !output.data || !states_tolerance(test, output);
  });
}

/// `result.values` are those expected.
Tolerance tolerance_of(const Case& test, std::size_t output, reference::Result& result) {
  const Expectation& expected = test.outputs[output];
  const DType dtype = test.request.outputs[output].dtype;
  const reference::Accuracy& accuracy = result.accuracy;
  if (test.max_error)
    return {false, *test.max_error * largest_magnitude(result.values), 0, expected.allow_nan};
  Tolerance stated{false, expected.tolerance.value_or(0), expected.relative_tolerance.value_or(0),
                   expected.allow_nan};
  if (states_tolerance(test, expected)) return stated;
  const bool inexact = accuracy.of_inputs > 0 || accuracy.absolute > 0;
  if (accuracy.moves || (!is_float(dtype) && !inexact && !accuracy.by_element))
    return {.bitwise = true, .allow_nan = expected.allow_nan};
  if (expected.tolerance || expected.relative_tolerance) return stated;
  if (!is_float(dtype))
    return {false, inexact ? std::max(accuracy.absolute, 1.0) : 0, accuracy.relative, false,
            std::move(result.errors)};

  double largest = 0;
  for (std::size_t i = 0; i < test.inputs.size() && accuracy.of_inputs > 0; ++i) {
    largest = std::max(largest, magnitude(test.request.inputs[i], test.inputs[i]));
  }
  // One step of the dtype, for a value that lies near a tie. WGSL may flush float32 subnormals to zero.
  return {false, accuracy.absolute + accuracy.of_inputs * largest + std::max(decode(dtype, 1), 0x1p-124),
          accuracy.relative + reference::last_place(dtype), expected.allow_nan, std::move(result.errors)};
}

HostTensor sample_of(const TensorSpec& spec, const Fill& fill, const reference::Indices& indices) {
  const reference::Source source = make_source(spec, fill);
  HostTensor sample({spec.dtype, {std::ssize(indices)}});
  for (std::size_t i = 0; i < indices.size(); ++i) sample.set_bits(i, source(indices[i]));
  return sample;
}

}  // namespace

std::vector<Expected> expect(const Case& test, std::span<const reference::Source> inputs,
                             std::span<const reference::Indices> samples) {
  test.check();
  std::vector<reference::Result> results(test.outputs.size());
  if (needs_reference(test)) {
    const bool trials = !std::ranges::all_of(
        test.outputs, [&](const Expectation& output) { return states_tolerance(test, output); });
    results = test.network ? reference::estimate(*test.network, test.request, inputs, samples, trials)
                           : reference::estimate(test.request, inputs, samples);
  }
  std::vector<Expected> outputs;
  outputs.reserve(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    const TensorSpec& spec = test.request.outputs[i];
    if (const std::optional<Fill>& data = test.outputs[i].data)
      results[i].values = samples.empty() ? make_tensor(spec, *data) : sample_of(spec, *data, samples[i]);
    Tolerance tolerance = tolerance_of(test, i, results[i]);
    outputs.push_back({std::move(results[i].values), std::move(tolerance)});
  }
  return outputs;
}

Tolerance tolerance_for(const Case& test, std::size_t output) {
  test.check();
  const std::vector<reference::Indices> none(test.has_sums() || test.max_error ? 0 : test.outputs.size());
  return expect(test, input_sources(test), none).at(output).tolerance;
}

reference::Cost cost_of_sums(const Case& test) {
  if (!test.has_sums() || !needs_reference(test)) return {};
  return test.network ? reference::cost(*test.network, test.request) : reference::cost(test.request);
}

}  // namespace wgops::cases
