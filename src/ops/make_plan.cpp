#include <algorithm>

#include "core/fail.hpp"
#include "ops/placement.hpp"

namespace wgops::ops {

kernels::Plan make_plan(const Request& request, const kernels::Target& target) {
  Request full = request;
  full.outputs = infer_outputs(request);
  const Operator& op = get_operator(request.op);
  Signature signature{.inputs = full.inputs, .outputs = full.outputs, .in_place = op.updates};
  for (std::size_t i = 0; op.in_place && i < full.inputs.size(); ++i) signature.in_place.push_back({i, 0});
  for (std::size_t i = 0; i < full.inputs.size(); ++i)
    signature.input_names.push_back(operand_name(op.inputs, i));
  for (std::size_t i = 0; i < full.outputs.size(); ++i)
    signature.output_names.push_back(operand_name(op.outputs, i));

  const auto lower = [&](fusion::Fuser& fuser, Values inputs) {
    std::vector<std::pair<fusion::Value, kernels::View>> results;
    Call call{full, fuser, std::move(inputs)};
    for (std::size_t i = 0; i < full.outputs.size(); ++i)
      call.uses.push_back({true, fuser.planner()->sole_output(i)});
    for (fusion::Value& result : op.lower(call)) {
      if (results.size() < full.outputs.size())
        results.emplace_back(std::move(result), fuser.planner()->output(results.size()));
    }
    fuser.store(results);
  };
  return with_context(op.name(), [&] { return plan_placed(signature, target, lower); });
}

}  // namespace wgops::ops
