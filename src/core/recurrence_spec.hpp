#pragma once

#include <array>
#include <string_view>

#include "core/attributes.hpp"

namespace wgops {

/// The activations of ONNX's recurrent operators, with the defaults of those that take an alpha or a beta.
struct RecurrentActivation {
  std::string_view name;
  std::optional<double> alpha = {};
  std::optional<double> beta = {};
};

inline constexpr std::array<RecurrentActivation, 11> kRecurrentActivations{{{"Sigmoid"},
                                                                            {"Tanh"},
                                                                            {"Relu"},
                                                                            {"Softsign"},
                                                                            {"Softplus"},
                                                                            {"Affine", 1, 0},
                                                                            {"LeakyRelu", 0.01},
                                                                            {"ThresholdedRelu", 1},
                                                                            {"ScaledTanh", 1, 1},
                                                                            {"HardSigmoid", 0.2, 0.5},
                                                                            {"Elu", 1}}};

/// What the steps of an RNN, a GRU or an LSTM compute, as the attributes of the operator wgops.Recurrence.
struct RecurrenceSpec {
  explicit RecurrenceSpec(const Attributes& attributes)
      : activations(get_ints(attributes, "activations").value()),
        alphas(get_floats(attributes, "alphas").value()),
        betas(get_floats(attributes, "betas").value()),
        clip(get_float(attributes, "clip").value()),
        reverse(get_flag(attributes, "reverse")),
        other_form(get_flag(attributes, "other_form")) {}

  Ints activations;  ///< positions in the table, a direction after another
  Floats alphas, betas;
  double clip;
  bool reverse;     ///< the last direction runs from the end
  bool other_form;  ///< a GRU's linear_before_reset, or an LSTM's input_forget
};

}  // namespace wgops
