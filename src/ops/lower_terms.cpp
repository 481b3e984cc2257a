#include <numeric>
#include <ranges>

#include "core/shape.hpp"
#include "ops/flows.hpp"
#include "ops/terms.hpp"

namespace wgops::ops {
namespace {

std::vector<std::size_t> outputs_of(const Decomposition::Step& step) {
  std::vector<std::size_t> ids(step.request.outputs.size());
  std::iota(ids.begin(), ids.end(), step.first_output);
  return ids;
}

class TermLowering {
 public:
  TermLowering(const Call& call, const Decomposition& terms)
      : call_(call), terms_(terms), flows_(terms.tensors.size()), values_(terms.tensors.size()) {
    for (std::size_t i = 0; i < terms.outputs.size(); ++i) {
      if (call.wants(i)) flows_.add_output(terms.outputs[i].id);
    }
    for (const Decomposition::Step& step : std::views::reverse(terms.steps))
      flows_.add_node(step.inputs, outputs_of(step), step.op->has_kernel);
  }

  Values run() {
    for (std::size_t id = 0; id < call_.inputs.size(); ++id) define(id, call_.inputs[id]);
    for (const Decomposition::Step& step : terms_.steps) lower(step);
    Values outputs;
    for (const Term& term : terms_.outputs)
      outputs.push_back(flows_.used(term.id) ? value(term.id) : fusion::filled(stored_spec(term.spec()), 0));
    return outputs;
  }

 private:
  void lower(const Decomposition::Step& step) {
    const std::vector<std::size_t> ids = outputs_of(step);
    Call inner{step.request, call_.lowering};
    bool computes = false;
    for (const std::size_t id : ids) {
      inner.uses.push_back({flows_.used(id)});
      computes = computes || (flows_.used(id) && terms_.tensors[id].spec.elements() > 0);
    }
    if (!computes) return;
    for (const std::size_t id : step.inputs) inner.inputs.push_back(value(id));
    Values results = step.op->lower(inner);
    for (std::size_t i = 0; i < ids.size(); ++i) define(ids[i], std::move(results[i]));
  }

  void define(std::size_t id, Value value) {
    fusion::Lowering& lowering = call_.lowering;
    const bool kept = terms_.tensors[id].stored || (flows_.forks(id) && !lowering.cheap(value));
    if (kept && flows_.used(id) && value.spec.elements() > 0) {
      const auto output = std::ranges::find(terms_.outputs, id, &Term::id) - terms_.outputs.begin();
      const kernels::View* place = call_.destination(output);
      if (place != nullptr) lowering.store(value, *place);
      value = place != nullptr ? fusion::loaded(*place, value.spec.shape) : lowering.keep(value);
    }
    values_[id] = std::move(value);
  }

  const Value& value(std::size_t id) {
    const Decomposition::Tensor& tensor = terms_.tensors[id];
    if (!values_[id])
      values_[id] = tensor.bits ? call_.lowering.known(tensor.constant()) : fusion::filled(tensor.spec, 0);
    return *values_[id];
  }

  const Call& call_;
  const Decomposition& terms_;
  Flows flows_;
  std::vector<std::optional<Value>> values_;
};

}  // namespace

Values lower_terms(const Call& call, const std::function<Terms(Decomposition&)>& decompose) {
  const Decomposition terms(call.request, decompose);
  return TermLowering(call, terms).run();
}

}  // namespace wgops::ops
