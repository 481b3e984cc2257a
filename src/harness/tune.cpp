#include "harness/tune.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/fail.hpp"
#include "harness/checker.hpp"
#include "harness/flops.hpp"
#include "harness/table.hpp"

namespace wgops::harness {
namespace {

constexpr int kMaxRounds = 3;
/// No tunable makes up for a variant that starts this many times slower than the best so far.
constexpr double kHopeless = 4;

bool same_work(const kernels::Plan& a, const kernels::Plan& b) {
  return std::ranges::equal(a.dispatches, b.dispatches, [](const auto& x, const auto& y) {
    return x.shader_key == y.shader_key && x.parameters == y.parameters && x.table == y.table &&
           x.grid_x == y.grid_x && x.grid_y == y.grid_y;
  });
}

/// The search over one case.
class Search {
 public:
  Search(const Device& device, const cases::Case& test, const Workload& workload,
         const BenchSettings& settings, Timer& timer, TuneResult& result)
      : device_(device),
        test_(test),
        workload_(workload),
        settings_(settings),
        timer_(timer),
        result_(result),
        callee_(callee_of(device, test)),
        fixed_(kernel_for(test, settings.kernel)),
        sample_(thin_out(workload.outputs, test.request)),
        checker_(device, test.request, workload, timer.noise()),
        rotation_(device, test.request.inputs, test.request.outputs, timer.noise()) {}

  /// `rivals` won on earlier cases of some kind. Returns what is wrong with the planner's own choice.
  std::optional<std::string> run(const std::multimap<std::string, KernelChoice>& rivals, Outcome& outcome) {
    const Prepared standard = prepare(fixed_);
    const kernels::Plan& plan = runtime::plan_of(standard);
    outcome.variant = plan.main_stage().variant;
    if (auto fault = checker_.check(workload_.outputs, [&] { standard.run(); })) return fault;
    result_.kind = plan.main_stage().kind;
    KernelChoice first = fixed_;
    if (!plan.dispatches.empty()) first.variant = plan.main_stage().variant;
    result_.candidates.push_back({first, outcome, time(fixed_)});
    tried_.push_back(standard);

    const auto [begin, end] = rivals.equal_range(plan.main_stage().kind);
    for (auto rival = begin; rival != end && fixed_ == KernelChoice{}; ++rival) evaluate(rival->second);
    for (const std::string& variant : plan.main_stage().applicable) {
      if (fixed_.variant.empty() || fixed_.variant == variant) descend(variant);
    }
    confirm(fastest());
    return std::nullopt;
  }

 private:
  Prepared prepare(const KernelChoice& kernel) const {
    return runtime::prepare(device_, callee_, checker_.inputs(), test_.request.attributes,
                            {.outputs = checker_.outputs(), .kernel = kernel}, settings_.shaders());
  }

  Timing time(const KernelChoice& kernel) {
    return timer_.time(rotation_.prepare(test_, callee_, kernel, settings_.shaders()));
  }

  /// The candidate's time, unless it does not apply or fails. Work that was timed before is not timed again.
  std::optional<double> evaluate(const KernelChoice& kernel) {
    if (std::ranges::count(failed_, kernel) > 0) return std::nullopt;
    Candidate candidate{kernel};
    std::optional<Prepared> call;
    std::optional<std::size_t> twin;
    candidate.outcome = attempt(test_, [&](Outcome& outcome) -> std::optional<std::string> {
      outcome.variant = to_string(kernel);
      call = prepare(kernel);
      twin = find_twin(*call);
      if (twin) return std::nullopt;
      if (auto fault = checker_.check(sample_, [&] { call->run(); })) return fault;
      candidate.time = time(kernel);
      return std::nullopt;
    });
    if (!candidate.outcome.passed()) failed_.push_back(kernel);
    if (!call && candidate.outcome.status == Status::bad_input)
      return std::nullopt;  // the planner refused it
    if (!twin) {
      result_.candidates.push_back(std::move(candidate));
      tried_.push_back(call);
    }
    const Candidate& known = twin ? result_.candidates[*twin] : result_.candidates.back();
    return known.outcome.passed() ? std::optional(known.time.microseconds) : std::nullopt;
  }

  std::optional<std::size_t> find_twin(const Prepared& call) const {
    for (std::size_t i = 0; i < tried_.size(); ++i) {
      if (tried_[i] && same_work(runtime::plan_of(*tried_[i]), runtime::plan_of(call))) return i;
    }
    return std::nullopt;
  }

  cases::TunableSpace space_of(const std::string& variant) const {
    cases::TunableSpace space = test_.tunable_space;
    for (const kernels::Tunable& tunable : kernels::find_variant(variant)->tunables) {
      space.try_emplace(tunable.name, tunable.values);
    }
    std::erase_if(space, [&](const auto& entry) { return fixed_.tunables.contains(entry.first); });
    return space;
  }

  /// Sets each tunable in turn to its best value, until a round changes nothing.
  void descend(const std::string& variant) {
    KernelChoice best{variant, fixed_.tunables};
    std::optional<double> least = evaluate(best);
    if (!least || *least > kHopeless * result_.candidates[fastest()].time.microseconds) return;
    const cases::TunableSpace space = space_of(variant);
    for (int round = 0; round < kMaxRounds; ++round) {
      const KernelChoice start = best;
      for (const auto& [name, values] : space) {
        for (const std::int64_t value : values) {
          KernelChoice next = best;
          next.tunables[name] = value;
          // A step within the noise would only lead to another round of much the same candidates.
          const std::optional<double> microseconds = evaluate(next);
          if (!microseconds || *microseconds > 0.995 * *least) continue;
          best = std::move(next);
          least = microseconds;
        }
      }
      if (best == start) return;
    }
  }

  std::size_t fastest() const {
    const std::vector<Candidate>& all = result_.candidates;
    std::size_t best = 0;
    for (std::size_t i = 1; i < all.size(); ++i) {
      if (all[i].outcome.passed() && all[i].time.microseconds < all[best].time.microseconds) best = i;
    }
    return best;
  }

  /// The least of many times is partly luck, so a winner must win again. It also gets the whole check.
  void confirm(std::size_t index) {
    Candidate& best = result_.candidates[index];
    if (!differ(best.time, result_.candidates.front().time)) return;
    const Timing standard = time(fixed_);
    const Timing again = time(best.kernel);
    if (again.microseconds > standard.microseconds || !differ(again, standard)) return;
    best.outcome = attempt(test_, [&](Outcome& outcome) {
      outcome.variant = to_string(best.kernel);
      return checker_.check(workload_.outputs, [&] { tried_[index]->run(); });
    });
    if (best.outcome.passed()) result_.winner = index;
  }

  const Device& device_;
  const cases::Case& test_;
  const Workload& workload_;
  const BenchSettings& settings_;
  Timer& timer_;
  TuneResult& result_;
  runtime::Callee callee_;
  KernelChoice fixed_;
  std::vector<Expected> sample_;
  Checker checker_;
  Rotation rotation_;
  std::vector<std::optional<Prepared>> tried_;  ///< for each candidate, unless it could not be prepared
  std::vector<KernelChoice> failed_;
};

void print(const TuneResult& result, Console& console) {
  const Outcome& outcome = result.outcome;
  if (result.candidates.empty() || result.limit.microseconds() <= 0) {
    console.line("FAIL " + outcome.message);
    return;
  }
  console.line(fmt::format("\n{} {}: kind {}, limit {:.1f} us", short_op_name(outcome.op), outcome.name,
                           result.kind, result.limit.microseconds()));
  for (std::size_t i = 0; i < result.candidates.size(); ++i) {
    const auto& [kernel, verdict, time] = result.candidates[i];
    if (!verdict.passed()) {
      console.line("FAIL " + verdict.message);
    } else if (time.microseconds > 0) {
      const std::string_view mark = i == 0 ? "  (default)" : i == result.winner ? "  (winner)" : "";
      console.line(fmt::format("  {:9.1f} us {:5.1f}%  share {:.2f}  {}{}", time.microseconds,
                               100 * time.spread, result.limit.microseconds() / time.microseconds,
                               to_string(kernel), mark));
    }
  }
}

/// The sum of the logarithms of its speed-ups on the kind's cases. Nothing if it failed or lost on one.
std::optional<double> merit(const KernelChoice& kernel, const std::string& kind,
                            std::span<const TuneResult> results) {
  double sum = 0;
  for (const TuneResult& result : results) {
    const auto found = std::ranges::find(result.candidates, kernel, &Candidate::kernel);
    if (result.kind != kind || found == result.candidates.end()) continue;
    const Timing& standard = result.candidates.front().time;
    if (!found->outcome.passed()) return std::nullopt;
    if (found->time.microseconds > standard.microseconds && differ(found->time, standard))
      return std::nullopt;
    sum += std::log(standard.microseconds / found->time.microseconds);
  }
  return sum;
}

}  // namespace

std::vector<TuneResult> tune_cases(const Device& device, std::span<const cases::Case> cases,
                                   const BenchSettings& settings, Console& console) {
  WorkloadQueue workloads(cases, device.info().limits, settings.sampling(), !device.info().software);
  Timer timer(device);
  std::multimap<std::string, KernelChoice> winners;
  std::vector<TuneResult> results;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    console.progress(i, cases.size(), cases[i].name);
    TuneResult& result = results.emplace_back();
    result.outcome = attempt(cases[i], [&](Outcome& outcome) {
      const Workload workload = workloads.take(i);
      auto fault = Search(device, cases[i], workload, settings, timer, result).run(winners, outcome);
      if (!fault) result.limit = timer.limit(bytes_moved(cases[i].request), flops_of(cases[i]));
      return fault;
    });
    print(result, console);
    for (const Candidate& candidate : result.candidates) {
      if (candidate.outcome.status > result.outcome.status) result.outcome = candidate.outcome;
    }
    if (result.winner) winners.emplace(result.kind, result.candidates[*result.winner].kernel);
  }
  return results;
}

void apply_winners(std::span<const TuneResult> results, kernels::Tuning& tuning) {
  for (const TuneResult& result : results) {
    if (!result.candidates.empty()) tuning.erase(result.kind);
  }
  std::map<std::string, double> best;
  for (const TuneResult& result : results) {
    if (!result.winner) continue;
    const KernelChoice& kernel = result.candidates[*result.winner].kernel;
    const std::optional<double> gain = merit(kernel, result.kind, results);
    if (!gain || *gain <= best[result.kind]) continue;
    best[result.kind] = *gain;
    tuning[result.kind] = kernel;
  }
}

std::string to_string(const KernelChoice& kernel) {
  std::string text = kernel.variant;
  for (const auto& [name, value] : kernel.tunables) text += fmt::format(" {}={}", name, value);
  return text;
}

}  // namespace wgops::harness
