#include "harness/tune.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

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
    return *x.shader_key == *y.shader_key && x.parameters == y.parameters && x.table == y.table &&
           x.grid_x == y.grid_x && x.grid_y == y.grid_y;
  });
}

/// The kinds of a model are searched until they make up this share of its time, or are this many.
constexpr double kTunedShare = 0.9;
constexpr std::size_t kMaxKinds = 8;

/// A case on the device, ready for searches.
struct Bed {
  Bed(const Device& on, const cases::Case& of, const Workload& work, const BenchSettings& settings,
      Timer& clock, const OnProgress& on_progress)
      : device(on),
        test(of),
        workload(work),
        timer(clock),
        shaders(settings.shaders()),
        fixed(kernel_for(of, settings.kernel)),
        callee(callee_of(on, of, on_progress)),
        sample(thin_out(work.outputs, of.request)),
        checker(on, of.request, work, clock.noise()) {}

  Prepared prepare(const KernelChoice& kernel) const {
    return runtime::prepare(device, callee, checker.inputs(), test.request.attributes,
                            {.outputs = checker.outputs(), .kernel = kernel}, shaders);
  }

  const Device& device;
  const cases::Case& test;
  const Workload& workload;
  Timer& timer;
  runtime::Shaders shaders;
  KernelChoice fixed;
  runtime::Callee callee;
  std::vector<Expected> sample;
  Checker checker;
};

/// What a search varies and times: all of a case, or its kernels of one kind.
struct Subject {
  kernels::Stage stage;  ///< that stands for it
  Limit limit;
  std::function<Prepared(const KernelChoice&)> prepare;
  std::function<Timing(const KernelChoice&)> time;
};

Subject whole_case(const Bed& bed, const kernels::Plan& plan) {
  const Request& request = bed.test.request;
  const Limit limit = bed.timer.limit(bytes_moved(request), flops_of(bed.test));
  const Rotation rotation(bed.device, request.inputs, request.outputs, bed.timer.noise());
  return {plan.main_stage(), limit, [&bed](const KernelChoice& kernel) { return bed.prepare(kernel); },
          [&bed, rotation](const KernelChoice& kernel) {
            return bed.timer.time(rotation.prepare(bed.test, bed.callee, kernel, bed.shaders));
          }};
}

/// A choice reaches these kernels alone as it will later, through the device's tuning. Another variant may
/// take other stages, so the time is that of whatever computes their nodes.
Subject one_kind(const Bed& bed, const kernels::Plan& plan, const kernels::Stage& slowest) {
  Subject subject{slowest};
  std::set<std::size_t> nodes;
  for (const kernels::Stage& stage : plan.stages) {
    if (stage.kind != slowest.kind) continue;
    nodes.insert(stage.nodes.begin(), stage.nodes.end());
    subject.limit.arithmetic += bed.timer.estimate_limit(stage.bytes, static_cast<double>(stage.flops));
  }
  subject.prepare = [&bed, kind = slowest.kind](const KernelChoice& kernel) {
    runtime::set_tuning(bed.device, {{kind, kernel}});
    return bed.prepare(bed.fixed);
  };
  subject.time = [&bed, nodes, kind = slowest.kind, prepare = subject.prepare](const KernelChoice& kernel) {
    const Prepared call = prepare(kernel);
    Timing total;
    for (const DispatchTime& row : profile(call, nullptr, bed.timer)) {
      const kernels::Stage& stage = runtime::plan_of(call).stages[row.stage];
      if (stage.kind == kind ||
          std::ranges::any_of(stage.nodes, [&](std::size_t node) { return nodes.contains(node); }))
        total.microseconds += row.microseconds;
    }
    return total;
  };
  return subject;
}

std::vector<Subject> costliest_kinds(const Bed& bed, const Prepared& call) {
  struct Kind {
    double microseconds = 0;
    std::size_t slowest_stage = 0;
  };
  std::map<std::string, Kind> by_name;
  double total = 0;
  for (const DispatchTime& row : profile(call, nullptr, bed.timer)) {
    by_name.try_emplace(row.kind, Kind{0, row.stage}).first->second.microseconds += row.microseconds;
    total += row.microseconds;
  }
  std::vector<Kind> kinds;
  kinds.reserve(by_name.size());
  for (const auto& [name, kind] : by_name) kinds.push_back(kind);
  std::ranges::sort(kinds, std::greater<>(), &Kind::microseconds);
  const kernels::Plan& plan = runtime::plan_of(call);
  std::vector<Subject> subjects;
  double covered = 0;
  for (const Kind& kind : kinds) {
    if (subjects.size() == kMaxKinds || covered > kTunedShare * total) break;
    subjects.push_back(one_kind(bed, plan, plan.stages[kind.slowest_stage]));
    covered += kind.microseconds;
  }
  return subjects;
}

/// The search over one subject.
class Search {
 public:
  Search(const Bed& bed, const Subject& subject, TuneResult& result)
      : bed_(bed), subject_(subject), fixed_(bed.fixed), result_(result) {}

  /// `standard` is the planner's own choice, which passed. `rivals` won on earlier cases of some kind.
  void run(const Prepared& standard, const std::multimap<std::string, KernelChoice>& rivals) {
    const kernels::Stage& stage = subject_.stage;
    result_.kind = stage.kind;
    result_.limit = subject_.limit;
    result_.outcome.variant = stage.variant;
    KernelChoice first = fixed_;
    if (!runtime::plan_of(standard).dispatches.empty()) first.variant = stage.variant;
    result_.candidates.push_back({first, result_.outcome, subject_.time(fixed_)});
    tried_.emplace_back(runtime::plan_of(standard));

    const auto [begin, end] = rivals.equal_range(stage.kind);
    for (auto rival = begin; rival != end && fixed_ == KernelChoice{}; ++rival) evaluate(rival->second);
    for (const std::string& variant : stage.applicable) {
      if (fixed_.variant.empty() || fixed_.variant == variant) descend(variant);
    }
    confirm(fastest());
  }

 private:
  /// The candidate's time, unless it does not apply or fails. Work that was timed before is not timed again.
  std::optional<double> evaluate(const KernelChoice& kernel) {
    if (std::ranges::count(failed_, kernel) > 0) return std::nullopt;
    Candidate candidate{kernel};
    std::optional<Prepared> call;
    std::optional<std::size_t> twin;
    candidate.outcome = attempt(bed_.test, [&](Outcome& outcome) -> std::optional<std::string> {
      outcome.variant = to_string(kernel);
      call = subject_.prepare(kernel);
      twin = find_twin(*call);
      if (twin) return std::nullopt;
      if (auto fault = bed_.checker.check(bed_.sample, [&] { call->run(); })) return fault;
      candidate.time = subject_.time(kernel);
      return std::nullopt;
    });
    if (!candidate.outcome.passed()) failed_.push_back(kernel);
    if (!call && candidate.outcome.status == Status::bad_input)
      return std::nullopt;  // the planner refused it
    if (!twin) {
      result_.candidates.push_back(std::move(candidate));
      tried_.push_back(call ? std::optional(runtime::plan_of(*call)) : std::nullopt);
    }
    const Candidate& known = twin ? result_.candidates[*twin] : result_.candidates.back();
    return known.outcome.passed() ? std::optional(known.time.microseconds) : std::nullopt;
  }

  std::optional<std::size_t> find_twin(const Prepared& call) const {
    for (std::size_t i = 0; i < tried_.size(); ++i) {
      if (tried_[i] && same_work(*tried_[i], runtime::plan_of(call))) return i;
    }
    return std::nullopt;
  }

  cases::TunableSpace space_of(const std::string& variant) const {
    cases::TunableSpace space = bed_.test.tunable_space;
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
    const Timing standard = subject_.time(fixed_);
    const Timing again = subject_.time(best.kernel);
    if (again.microseconds > standard.microseconds || !differ(again, standard)) return;
    best.outcome = attempt(bed_.test, [&](Outcome& outcome) {
      outcome.variant = to_string(best.kernel);
      return bed_.checker.check(bed_.workload.outputs, [&] { subject_.prepare(best.kernel).run(); });
    });
    if (best.outcome.passed()) result_.winner = index;
  }

  const Bed& bed_;
  const Subject& subject_;
  const KernelChoice& fixed_;
  TuneResult& result_;
  std::vector<std::optional<kernels::Plan>> tried_;  ///< for each candidate, unless it could not be prepared
  std::vector<KernelChoice> failed_;
};

void print(const TuneResult& result, Console& console) {
  const Outcome& outcome = result.outcome;
  if (result.candidates.empty()) {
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
  const kernels::Tuning given = runtime::tuning_of(device);
  std::multimap<std::string, KernelChoice> winners;
  std::vector<TuneResult> results;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    console.progress(i, cases.size(), cases[i].name);
    const cases::Case& test = cases[i];
    const Outcome verdict = attempt(test, [&](Outcome& outcome) -> std::optional<std::string> {
      const Workload workload = workloads.take(i);
      const Bed bed(device, test, workload, settings, timer, console.model_progress(test.name));
      const Prepared standard = bed.prepare(bed.fixed);
      outcome.variant = runtime::plan_of(standard).main_stage().variant;
      if (auto fault = bed.checker.check(workload.outputs, [&] { standard.run(); })) return fault;
      const bool by_kind = test.network && test.has_sums();
      for (const Subject& subject : by_kind ? costliest_kinds(bed, standard)
                                            : std::vector{whole_case(bed, runtime::plan_of(standard))}) {
        TuneResult result{outcome};
        Search(bed, subject, result).run(standard, winners);
        print(result, console);
        for (const Candidate& candidate : result.candidates) {
          if (candidate.outcome.status > result.outcome.status) result.outcome = candidate.outcome;
        }
        if (result.winner) winners.emplace(result.kind, result.candidates[*result.winner].kernel);
        results.push_back(std::move(result));
      }
      return std::nullopt;
    });
    runtime::set_tuning(device, given);
    if (!verdict.passed()) print(results.emplace_back(TuneResult{verdict}), console);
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
