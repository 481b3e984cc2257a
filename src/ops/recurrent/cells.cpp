// RNN, GRU and LSTM: one product of all the inputs, and then a kernel that takes the steps.
#include <algorithm>
#include <cctype>
#include <cfloat>
#include <ranges>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/joins.hpp"
#include "fusion/views.hpp"
#include "kernels/recurrent/recurrent.hpp"
#include "ops/own_kernel.hpp"
#include "ops/terms.hpp"

namespace wgops::ops {
namespace {

enum CellInput : std::size_t {
  kSequence,
  kInputWeights,
  kStateWeights,
  kBiases,
  kLengths,
  kFirstState,
  kFirstCell,
  kPeepholes
};

std::int64_t find_activation(std::string_view name) {
  const auto same = [&](const RecurrentActivation& known) {
    const auto lower = [](unsigned char letter) { return std::tolower(letter); };
    return std::ranges::equal(known.name, name, {}, lower, lower);
  };
  const auto found = std::ranges::find_if(kRecurrentActivations, same);
  if (found == kRecurrentActivations.end()) fail("activations has {:?}, which is not one of ONNX's", name);
  return found - kRecurrentActivations.begin();
}

/// As `RecurrenceSpec` reads them. `usual` names one direction's activations.
Attributes step_attributes(const Decomposition& terms, std::string_view usual, std::int64_t directions) {
  const Attributes& given = terms.request.attributes;
  const auto found = given.find("activations");
  const std::string* listed = found != given.end() ? std::get_if<std::string>(&found->second) : nullptr;
  if (found != given.end() && listed == nullptr)
    fail("activations is {}, but must be names", to_string(found->second));
  const std::string names = listed != nullptr ? *listed : fmt::format("{0},{0}", usual);
  Ints activations;
  for (const auto name : std::views::split(names, ','))
    activations.push_back(find_activation({name.begin(), name.end()}));
  const std::int64_t count = directions * (std::ranges::count(usual, ',') + 1);
  if (std::ssize(activations) < count) fail("activations is {:?}, but {} are needed", names, count);
  activations.resize(count);
  // Each number goes to the next activation that takes one.
  const auto numbers = [&](std::string_view name, std::optional<double> RecurrentActivation::* field) {
    const Floats list = get_floats(given, name).value_or(Floats{});
    auto next = list.begin();
    Floats all;
    for (const std::int64_t activation : activations) {
      const std::optional<double>& own = kRecurrentActivations.at(activation).*field;
      all.push_back(own && next != list.end() ? *next++ : own.value_or(0));
    }
    return all;
  };
  const double limit = terms.real("clip", FLT_MAX);
  if (!(limit > 0)) fail("clip is {}, but must be positive", limit);
  return {{"activations", activations},
          {"alphas", numbers("activation_alpha", &RecurrentActivation::alpha)},
          {"betas", numbers("activation_beta", &RecurrentActivation::beta)},
          {"clip", std::min<double>(limit, FLT_MAX)},
          {"other_form", std::int64_t{terms.flag("linear_before_reset") || terms.flag("input_forget")}}};
}

Terms recur(Decomposition& terms, std::int64_t gate_count, std::string_view usual) {
  const Request& request = terms.request;
  for (const std::size_t input : {kSequence, kInputWeights, kStateWeights}) terms.check_rank(input, {3});
  const DType dtype = terms.float_input(kSequence).dtype();
  for (const std::size_t input : {kInputWeights, kStateWeights, kBiases, kFirstState, kFirstCell, kPeepholes})
    terms.check_dtype(input, {dtype});
  const bool batch_first = terms.flag("layout");
  const auto turned = [&](Term x) { return batch_first ? x.transpose({1, 0, 2}) : x; };
  const Term x = turned(terms.input(kSequence));
  const std::string_view direction = terms.word("direction", {"forward", "reverse", "bidirectional"});
  const std::int64_t directions = direction == "bidirectional" ? 2 : 1;
  const std::int64_t steps = x.extent(0);
  const std::int64_t batch = x.extent(1);
  const std::int64_t hidden = terms.at_least("hidden_size", 1, terms.input(kStateWeights).extent(2));
  const std::int64_t width = gate_count * hidden;
  check_shape(request, kInputWeights, {directions, width, x.extent(2)});
  check_shape(request, kStateWeights, {directions, width, hidden});
  check_shape(request, kBiases, {directions, 2 * width});
  check_shape(request, kLengths, {batch});
  terms.check_dtype(kLengths, {DType::int32, DType::int64});
  check_shape(request, kPeepholes, {directions, 3 * hidden});
  const auto or_zeros = [&](std::size_t input, const Shape& shape) {
    return terms.input(input).given() ? terms.input(input).floats()
                                      : terms.filled({DType::float32, shape}, 0);
  };
  const auto first = [&](std::size_t input) {
    const Shape shape = batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
    check_shape(request, input, shape);
    return turned(or_zeros(input, shape));
  };

  const Term biases = or_zeros(kBiases, {directions, 2 * width}).split(1, {2, width});
  const Term weights =
      terms.input(kInputWeights).floats().reshape({directions * width, x.extent(2)}).transpose({1, 0});
  Term gates = node("MatMul", {x.floats(), weights}).split(2, {directions, width}) + biases.at(1, 0);
  if (gate_count != 3) gates = gates + biases.at(1, 1);
  const Term lengths = terms.input(kLengths).given()
                           ? terms.input(kLengths).to(DType::int32)
                           : terms.filled({DType::int32, {batch}}, static_cast<double>(steps));
  Attributes attributes = step_attributes(terms, usual, directions);
  attributes["reverse"] = std::int64_t{direction != "forward"};
  const Term planes =
      node("wgops.Recurrence",
           {gates.stored(), terms.input(kStateWeights).floats(),
            gate_count == 3 ? biases.at(1, 1) : or_zeros(kPeepholes, {directions, 3 * hidden}), lengths,
            concat({first(kFirstCell), first(kFirstState)}, 0)},
           attributes)
          .stored()
          .to(dtype);
  const Term y = planes.slice(0, 0, steps);
  Terms outputs{batch_first ? y.transpose({2, 0, 1, 3}) : y,
                turned(planes.at(0, steps + kernels::kEvenStatePlane + steps % 2))};
  if (gate_count == 4) outputs.push_back(turned(planes.at(0, steps + kernels::kCellPlane)));
  return outputs;
}

/// In parts of the batch that fit their bindings.
Value recurrence_planes(const Call& call, const Values& operands) {
  fusion::Lowering& lowering = call.lowering;
  const Shape& gates = operands[0].spec.shape;
  const std::int64_t hidden = operands[1].spec.shape[2];
  const TensorSpec result{DType::float32, {gates[0] + kernels::kStatePlanes, gates[2], gates[1], hidden}};
  if (gates[0] == 0)
    return surround(lowering, reshape(operands[4], {2, gates[2], gates[1], hidden}), {0, 0, 0, 0},
                    result.shape, float_constant(0));
  if (gates[1] > 1 &&
      !fits_binding(*lowering.planner(), std::max(result.bytes(), operands[0].spec.bytes()))) {
    Values parts;
    for (const auto& [first, count] : kernels::halves(gates[1])) {
      Values own = operands;
      for (const auto& [operand, axis] : {std::pair(0, 1), {3, 0}, {4, 1}})
        own[operand] = slice(lowering, own[operand], axis, {first, count});
      parts.push_back(recurrence_planes(call, own));
    }
    return concat(lowering, std::move(parts), 2);
  }
  lowering.run_producers(operands[4].expression);
  const kernels::Recurrence problem{RecurrenceSpec(call.request.attributes),
                                    bound_whole(lowering, operands[0], "the product of X and W"),
                                    bound_whole(lowering, operands[1], "R"),
                                    bound_whole(lowering, operands[2], "B"),
                                    bound_whole(lowering, operands[3], "sequence_lens"),
                                    operands[4].expression,
                                    gates[0],
                                    gates[1],
                                    gates[2],
                                    hidden,
                                    gates[3] / hidden};
  return run_kernel(call.lowering, call.inputs, result,
                    [problem](kernels::Planner& planner, const kernels::View& output) {
                      plan_recurrence(planner, problem, output);
                    });
}

Operator cell(std::string_view id, std::string_view summary, std::int64_t gate_count,
              std::string_view usual) {
  return {
      .id = id,
      .summary = summary,
      .dtypes = kFloatDTypes,
      .inputs = {{"X", "x", "(steps, batch, inputs)"},
                 {"W", "w", "(directions, gates * hidden, inputs)"},
                 {"R", "r", "(directions, gates * hidden, hidden)"},
                 optional_operand("B", "(directions, 2 * gates * hidden): the biases of W, and then of R"),
                 optional_operand("sequence_lens", "(batch): each sequence's steps"),
                 optional_operand("initial_h", "(directions, batch, hidden)")},
      .outputs = {{"Y", "y", "(steps, directions, batch, hidden)"},
                  optional_operand("Y_h", "the last state")},
      .attributes = {{"hidden_size", "integer (default: that of R)"},
                     {"direction", "forward (default), reverse or bidirectional"},
                     {"layout", "1 puts the batch first in X, Y and the states (default 0)"},
                     {"activations", "their names, with commas between them"},
                     {"activation_alpha", "floats, for those that take one"},
                     {"activation_beta", "likewise"},
                     {"clip", "float: holds each gate's sum within it"}},
      .variants = {"recurrent_resident", "recurrent_steps"},
      .decompose = [=](Decomposition& terms) { return recur(terms, gate_count, usual); },
      .has_kernel = true};
}

}  // namespace

Operators cell_operators() {
  Operator gru = cell("ai.onnx.GRU", "Gated recurrent units, with the gates z, r and h.", 3, "Sigmoid,Tanh");
  gru.attributes.push_back({"linear_before_reset", "1 applies r after the product with R (default 0)"});
  Operator lstm =
      cell("ai.onnx.LSTM", "Long short-term memory, with the gates i, o, f and c.", 4, "Sigmoid,Tanh,Tanh");
  lstm.inputs.insert(lstm.inputs.end(), {optional_operand("initial_c", "as initial_h"),
                                         optional_operand("P", "(directions, 3 * hidden): the peepholes")});
  lstm.outputs.push_back(optional_operand("Y_c", "the last cell"));
  lstm.attributes.push_back({"input_forget", "1 makes f equal 1 - i (default 0)"});
  return {cell("ai.onnx.RNN", "A plain recurrent layer, with one gate.", 1, "Tanh"),
          gru,
          lstm,
          {.id = "wgops.Recurrence",
           .inputs = {{"gates"}, {"weights"}, {"extras"}, {"lengths"}, {"initial"}},
           .outputs = {{"planes"}},
           .attributes = {{"activations"}, {"alphas"}, {"betas"}, {"clip"}, {"reverse"}, {"other_form"}},
           .infer =
               [](const Request& request) {
                 const Shape& gates = request.inputs[0].shape;
                 return Specs{
                     {DType::float32,
                      {gates[0] + kernels::kStatePlanes, gates[2], gates[1], request.inputs[1].shape[2]}}};
               },
           .lower = [](const Call& call) { return Values{recurrence_planes(call, call.inputs)}; },
           .has_kernel = true,
           .folds = false}};
}

}  // namespace wgops::ops
