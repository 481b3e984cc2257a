#include "harness/timing.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>

#include "core/shape.hpp"
#include "kernels/peak/peak.hpp"

namespace wgops::harness {
namespace {

constexpr std::uint64_t kRotationBytes = 400'000'000;  // eight times the L2 cache of an H100
/// Drivers allocate less than the buffer limit that they report: NVIDIA's stops just under 4 GiB.
constexpr std::uint64_t kMaxOwnBufferBytes = std::uint64_t{1} << 31;
constexpr std::uint64_t kMaxSets = 256;
constexpr std::uint64_t kSetAlignment = 256;

/// Long enough that a pass's own cost, a few microseconds, does not show.
constexpr double kBatchMicroseconds = 1500;
constexpr double kMaxCallsPerBatch = 256;
constexpr std::size_t kBatches = 9;
/// Calls slower than this, and all on a software adapter, get fewer batches and no more warming up.
constexpr double kSlowMicroseconds = 10'000;
constexpr std::size_t kFewBatches = 3;

constexpr std::size_t kWarmUpBatches = 2;
constexpr std::int64_t kProbeBytes = 4 << 20;
constexpr std::size_t kProbeCalls = 256;
constexpr std::chrono::milliseconds kFirstWarmUp{500};
constexpr std::chrono::milliseconds kLongestWarmUp{2000};

/// Of the shader of multiply-adds: long enough that its last, part-filled wave of workgroups does not show.
constexpr double kPeakMicroseconds = 2000;
constexpr std::int64_t kMaxPeakWorkgroups = 1 << 22;
constexpr std::uint64_t kLongCopyBytes = 256 << 20;

/// No timing is taken to be more repeatable than this.
constexpr double kLeastNoise = 0.02;

std::uint64_t set_stride(const TensorSpec& spec) { return round_up(spec.bytes(), kSetAlignment); }

std::uint64_t count_sets(const AdapterInfo& adapter, std::span<const TensorSpec> inputs,
                         std::span<const TensorSpec> outputs) {
  std::uint64_t total = 1;
  std::uint64_t largest = 1;
  for (const std::span<const TensorSpec> side : {inputs, outputs}) {
    for (const TensorSpec& spec : side) {
      total += spec.bytes();
      largest = std::max(largest, set_stride(spec));
    }
  }
  const std::uint64_t wanted =
      adapter.software ? 2 : std::clamp<std::uint64_t>(ceil_div(kRotationBytes, total), 2, kMaxSets);
  const std::uint64_t room = std::min(adapter.limits.max_buffer_bytes, kMaxOwnBufferBytes);
  return std::clamp<std::uint64_t>(round_down(room, 16) / largest, 1, wanted);
}

Tensor allocate_sets(const Device& device, const TensorSpec& spec, std::uint64_t sets) {
  const std::uint64_t bytes = (sets - 1) * set_stride(spec) + spec.bytes();
  return device.empty({spec.dtype, {static_cast<std::int64_t>(bytes / dtype_size(spec.dtype))}});
}

/// Runs each call once, which also takes the first use of each buffer out of the timing.
double rough_time(std::span<const Prepared> calls) {
  return runtime::time_batches(calls, calls.size(), 1).front() / static_cast<double>(calls.size());
}

Timing time_calls(std::span<const Prepared> calls, double rough, std::size_t warm_ups, std::size_t batches) {
  const double count =
      std::clamp(std::round(kBatchMicroseconds / std::max(rough, 1.0)), 1.0, kMaxCallsPerBatch);
  std::vector<double> times =
      runtime::time_batches(calls, static_cast<std::size_t>(count), warm_ups + batches);
  times.erase(times.begin(), times.begin() + static_cast<std::ptrdiff_t>(warm_ups));
  for (double& time : times) time /= count;
  return summarise(std::move(times));
}

}  // namespace

Timing summarise(std::vector<double> batches) {
  std::ranges::sort(batches);
  const std::size_t quarter = batches.size() / 4;
  const double median = batches[batches.size() / 2];
  const double range = batches[batches.size() - 1 - quarter] - batches[quarter];
  return {median, median > 0 ? range / median : 0};
}

bool differ(const Timing& a, const Timing& b) {
  const auto [fast, slow] = std::minmax(a.microseconds, b.microseconds);
  return slow > fast * (1 + std::max(kLeastNoise, 2 * (a.spread + b.spread)));
}

Rotation::Rotation(const Device& device, std::span<const TensorSpec> inputs,
                   std::span<const TensorSpec> outputs, Noise& noise)
    : device_(device), sets_(count_sets(device.info(), inputs, outputs)) {
  const auto add = [&](const TensorSpec& spec, std::vector<Tensor> Set::* side, std::size_t operand) {
    const Tensor arena = allocate_sets(device, spec, sets_.size());
    // Outputs too: WebGPU would otherwise clear each part of the buffer before its first use.
    noise.fill(arena, operand);
    for (std::size_t set = 0; set < sets_.size(); ++set) {
      (sets_[set].*side).push_back(runtime::slice(arena, spec, set * set_stride(spec)));
    }
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) add(inputs[i], &Set::inputs, i);
  for (const TensorSpec& spec : outputs) add(spec, &Set::outputs, 0);
}

std::vector<Prepared> Rotation::prepare(const cases::Case& test, const runtime::Callee& callee,
                                        const KernelChoice& kernel, runtime::Shaders shaders) const {
  for (std::size_t i = 0; i < test.inputs.size(); ++i) {
    if (test.takes_noise(i)) continue;
    const HostTensor own = cases::make_tensor(test.request.inputs[i], test.inputs[i]);
    for (const Set& set : sets_) set.inputs[i].write(own.data);
  }
  std::vector<Prepared> calls;
  calls.reserve(sets_.size());
  for (const Set& set : sets_) {
    calls.push_back(runtime::prepare(device_, callee, set.inputs, test.request.attributes,
                                     {.outputs = set.outputs, .kernel = kernel}, shaders));
  }
  return calls;
}

Timing Timer::time(std::span<const Prepared> calls) {
  if (runtime::plan_of(calls.front()).dispatches.empty()) return {};
  const bool software = device_.info().software;
  const double rough = rough_time(software ? calls.first(1) : calls);
  if (!software) raise_clocks();
  return software || rough > kSlowMicroseconds ? time_calls(calls, rough, 0, kFewBatches)
                                               : time_calls(calls, rough, kWarmUpBatches, kBatches);
}

Timing Timer::time_copy(std::uint64_t bytes) {
  const std::uint64_t wanted = std::max<std::uint64_t>(round_up(bytes / 2, 16), 16);
  // Several operands together can be larger than two buffers. At such sizes time is in proportion.
  const std::uint64_t length =
      std::min({wanted, round_down(device_.info().limits.max_buffer_bytes, 16), kMaxOwnBufferBytes / 2});
  if (!copies_.contains(length)) copies_.emplace(length, time_copy_of(length));
  Timing timing = copies_.at(length);
  timing.microseconds *= static_cast<double>(wanted) / static_cast<double>(length);
  return timing;
}

Limit Timer::limit(std::uint64_t bytes, double flops) {
  if (flops == 0) return {time_copy(bytes)};
  // A GPU can take seconds to reach its clocks, and a peak from before that would flatter every later case.
  if (peak_ && !device_.info().software)
    peak_->flops_per_microsecond = std::max(peak_->flops_per_microsecond, time_multiply_adds());
  return {time_copy(bytes), flops / peak().flops_per_microsecond + peak().empty_dispatch};
}

double Timer::estimate_limit(std::uint64_t bytes, double flops) {
  const std::uint64_t length = device_.info().software ? kProbeBytes : kLongCopyBytes;
  const double copy =
      time_copy(length).microseconds * static_cast<double>(bytes) / static_cast<double>(length);
  return std::max(copy, flops / peak().flops_per_microsecond) + peak().empty_dispatch;
}

std::vector<double> Timer::time_dispatches(const Prepared& call) {
  const bool software = device_.info().software;
  if (!software) raise_clocks();
  std::vector<std::vector<double>> samples(runtime::plan_of(call).dispatches.size());
  for (std::size_t run = 0; run < (software ? 1 : kBatches); ++run) {
    const std::vector<double> times = runtime::time_dispatches(call);
    for (std::size_t i = 0; i < times.size(); ++i) samples[i].push_back(times[i]);
  }
  std::vector<double> medians(samples.size());
  for (std::size_t i = 0; i < samples.size(); ++i) medians[i] = summarise(samples[i]).microseconds;
  return medians;
}

const Timer::Peak& Timer::peak() {
  if (peak_) return *peak_;
  const std::vector<Tensor> output{device_.empty({DType::uint8, {16}})};
  const kernels::Target target = runtime::target_for(device_, {}, output);
  const auto prepare = [&](kernels::Plan plan) {
    return std::vector{runtime::prepare_plan(device_, std::move(plan), {}, output)};
  };
  std::int64_t workgroups = 16;
  multiply_adds_ = prepare(kernels::plan_multiply_adds(workgroups, target));
  rough_time(multiply_adds_);  // some drivers compile at the first run
  if (!device_.info().software) raise_clocks();
  while (rough_time(multiply_adds_) < kPeakMicroseconds && workgroups < kMaxPeakWorkgroups)
    multiply_adds_ = prepare(kernels::plan_multiply_adds(workgroups *= 2, target));
  return peak_.emplace(
      Peak{time_multiply_adds(), time(prepare(kernels::plan_empty_dispatch(target))).microseconds});
}

double Timer::time_multiply_adds() {
  return static_cast<double>(runtime::plan_of(multiply_adds_[0]).stages[0].flops) /
         time(multiply_adds_).microseconds;
}

Timing Timer::time_copy_of(std::uint64_t length) {
  const std::vector<TensorSpec> one{{DType::uint8, {static_cast<std::int64_t>(length)}}};
  const Rotation rotation(device_, one, one, noise_);
  std::vector<std::vector<Prepared>> ways;
  for (const Rotation::Set& set : rotation.sets()) {
    std::vector<kernels::Plan> plans =
        kernels::plan_copies(length, runtime::target_for(device_, set.inputs, set.outputs));
    ways.resize(plans.size());
    for (std::size_t way = 0; way < plans.size(); ++way) {
      ways[way].push_back(runtime::prepare_plan(device_, std::move(plans[way]), set.inputs, set.outputs));
    }
  }

  // The fastest is timed anew, because the least of several noisy times would flatter it.
  std::span<const Prepared> fastest;
  double least = std::numeric_limits<double>::infinity();
  const bool software = device_.info().software;
  for (const std::span<const Prepared> calls : ways) {
    double time = rough_time(software ? calls.first(1) : calls);
    if (time < kSlowMicroseconds) time = time_calls(calls, time, 0, kFewBatches).microseconds;
    if (time < least) fastest = calls;
    least = std::min(least, time);
  }
  return time(fastest);
}

/// A GPU that mostly waits, as it does while shaders compile, lowers its clocks and is slow to raise them. So
/// this repeats a copy within the cache, whose time follows the clock, until it is as fast as it has ever
/// been.
void Timer::raise_clocks() {
  const auto start = std::chrono::steady_clock::now();
  const bool first = probe_.empty();
  if (first) {
    const std::vector<Tensor> from{device_.empty({DType::uint8, {kProbeBytes}})};
    const std::vector<Tensor> to{device_.empty(from[0].spec())};
    noise_.fill(from[0], 0);
    kernels::Plan plan = kernels::plan_copies(kProbeBytes, runtime::target_for(device_, from, to)).front();
    probe_.push_back(runtime::prepare_plan(device_, std::move(plan), from, to));
  }
  while (true) {
    const double time = runtime::time_batches(probe_, kProbeCalls, 1).front();
    const auto waited = std::chrono::steady_clock::now() - start;
    // A GPU that no longer gets there, being hot or shared, is taken as it is.
    fastest_probe_ = waited > kLongestWarmUp ? time : std::min(fastest_probe_, time);
    if (time <= (1 + kLeastNoise) * fastest_probe_ && (!first || waited > kFirstWarmUp)) return;
  }
}

}  // namespace wgops::harness
