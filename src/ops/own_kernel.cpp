#include "ops/own_kernel.hpp"

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/map/sources.hpp"

namespace wgops::ops {
namespace {

class OwnKernel final : public fusion::Producer {
 public:
  OwnKernel(std::function<void(kernels::Planner&, const kernels::View&)> emit, std::int64_t bytes)
      : emit_(std::move(emit)), bytes_(bytes) {}

  bool takes(const kernels::Planner& planner, const kernels::Epilogue& epilogue) const override {
    return epilogue.dense() && epilogue.map.only_leaf() != nullptr && !axis_to_cut(planner, epilogue);
  }

  std::int64_t run(fusion::Lowering& lowering, const kernels::Epilogue& epilogue) const override {
    emit_(*lowering.planner(), epilogue.output);
    return bytes_;
  }

 private:
  std::function<void(kernels::Planner&, const kernels::View&)> emit_;
  std::int64_t bytes_;
};

[[noreturn]] void refuse_size(const kernels::Planner& planner, std::string_view name,
                              const TensorSpec& spec) {
  fail<Unsupported>("{} would be {}, but must fit one binding of {} bytes", name, to_string(spec),
                    planner.binding_bytes());
}

}  // namespace

std::optional<kernels::Expression> bindable(fusion::Lowering& lowering, const Value& value,
                                            std::int64_t bindings) {
  const kernels::Planner& planner = *lowering.planner();
  const auto fits = [&](const kernels::Expression& expression) {
    const kernels::Sources sources(planner, expression.leaves);
    return sources.fit() && sources.bindings() <= bindings && !axis_to_cut(planner, expression);
  };
  kernels::Expression expression = value.expression;
  if (!fits(expression) || (lowering.awaits_producer(value) && expression.leaves.size() == 1)) {
    if (!fits_binding(planner, value.spec.bytes())) return {};
    expression = lowering.materialize(value).expression;
  }
  lowering.run_producers(expression);
  expression.simplify();
  return fits(expression) ? std::optional(expression) : std::nullopt;
}

kernels::Expression bound_whole(fusion::Lowering& lowering, const Value& value, std::string_view name) {
  if (std::optional<kernels::Expression> expression = bindable(lowering, value)) return *expression;
  refuse_size(*lowering.planner(), name, value.spec);
}

bool fits_binding(const kernels::Planner& planner, std::uint64_t bytes) {
  return static_cast<std::int64_t>(round_up(bytes, 16)) <= planner.binding_bytes();
}

Value run_kernel(fusion::Lowering& lowering, const Values& inputs, const TensorSpec& result,
                 std::function<void(kernels::Planner&, const kernels::View&)> emit) {
  if (!fits_binding(*lowering.planner(), result.bytes()))
    refuse_size(*lowering.planner(), "a result", result);
  fusion::Trace trace = 0;
  std::int64_t bytes = 0;
  for (const Value& input : inputs) {
    trace = lowering.join(trace, input.trace);
    bytes += input.expression.footprint();
  }
  return lowering.produce(std::make_shared<OwnKernel>(std::move(emit), bytes), result, trace);
}

}  // namespace wgops::ops
