#include <cmath>

#include "core/dtype.hpp"
#include "reference/operator.hpp"

namespace wgops::reference {
namespace {

Operator activation_of(std::string_view id, Accuracy accuracy, double (*formula)(const Request&, double)) {
  return {id,
          {},
          [formula](const Request& request, std::span<const Source> inputs) -> Source {
            return [=, dtype = request.inputs[0].dtype](std::uint64_t index) {
              return encode(dtype, formula(request, decode(dtype, inputs[0](index))));
            };
          },
          [accuracy](const Request&) { return accuracy; }};
}

double alpha_of(const Request& request) { return float_attribute(request, "alpha", 1); }

}  // namespace

std::vector<Operator> activation_operators() {
  // The absolute part is for steps that a GPU flushes to zero.
  constexpr Accuracy kQuotient{.moves = false, .relative = 6e-6, .absolute = 1e-35};
  constexpr Accuracy kGated{.moves = false, .relative = 3e-5, .absolute = 1e-35};
  return {
      activation_of(
          "ai.onnx.Celu", kQuotient,
          [](const Request& r, double x) { return x < 0 ? alpha_of(r) * std::expm1(x / alpha_of(r)) : x; }),
      activation_of("ai.onnx.Elu", kQuotient,
                    [](const Request& r, double x) { return x < 0 ? alpha_of(r) * std::expm1(x) : x; }),
      activation_of("ai.onnx.Mish", kGated,
                    [](const Request&, double x) { return x * std::tanh(std::log1p(std::exp(x))); }),
      activation_of("ai.onnx.Selu", kQuotient,
                    [](const Request& r, double x) {
                      return float_attribute(r, "gamma", 1.050701) *
                             (x < 0 ? float_attribute(r, "alpha", 1.6732632) * std::expm1(x) : x);
                    }),
      activation_of("ai.onnx.Softsign", kQuotient,
                    [](const Request&, double x) { return x / (1 + std::abs(x)); }),
      activation_of("ai.onnx.Swish", kGated,
                    [](const Request& r, double x) { return x / (1 + std::exp(-alpha_of(r) * x)); }),
      activation_of("ai.onnx.ThresholdedRelu", {.moves = false},
                    [](const Request& r, double x) { return x > alpha_of(r) ? x : 0; }),
  };
}

}  // namespace wgops::reference
