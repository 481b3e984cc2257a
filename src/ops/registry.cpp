#include <algorithm>
#include <cctype>
#include <unordered_map>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/terms.hpp"

// One line for each file of operators.
#define WGOPS_FILES(X)             \
  X(attention_operators)           \
  X(multi_head_operators)          \
  X(group_query_operators)         \
  X(rotary_operators)              \
  X(bit_operators)                 \
  X(quantized_product_operators)   \
  X(fused_norm_operators)          \
  X(cache_operators)               \
  X(block_gather_operators)        \
  X(sort_operators)                \
  X(scatter_operators)             \
  X(counted_operators)             \
  X(arranging_operators)           \
  X(rescaling_operators)           \
  X(fused_activation_operators)    \
  X(fused_product_operators)       \
  X(einsum_operators)              \
  X(linear_quantization_operators) \
  X(bnb4_operators)                \
  X(fourier_operators)             \
  X(random_operators)              \
  X(interpolating_operators)       \
  X(roi_operators)                 \
  X(cell_operators)                \
  X(linear_attention_operators)    \
  X(control_operators)             \
  X(bias_add_operators)            \
  X(cast_operators)                \
  X(concat_operators)              \
  X(gather_operators)              \
  X(gather_point_operators)        \
  X(activation_operators)          \
  X(size_operators)                \
  X(matmul_operators)              \
  X(normalize_operators)           \
  X(reduce_operators)              \
  X(conv_operators)                \
  X(cumsum_operators)              \
  X(inference_operators)           \
  X(pool_operators)                \
  X(pad_operators)                 \
  X(trilu_operators)               \
  X(elementwise_operators)         \
  X(generator_operators)           \
  X(reshape_operators)             \
  X(resize_operators)              \
  X(strided_operators)             \
  X(tile_operators)                \
  X(transpose_operators)           \
  X(where_operators)

namespace wgops::ops {

#define WGOPS_DECLARE(name) Operators name();
WGOPS_FILES(WGOPS_DECLARE)

namespace {

std::string lower_case(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return result;
}

void complete_decomposed(Operator& op) {
  op.folds = false;
  if (!op.infer) {
    op.infer = [&op](const Request& request) {
      const Decomposition terms(request, op.decompose);
      Specs specs(terms.outputs.size());
      std::ranges::transform(terms.outputs, specs.begin(), &Term::spec);
      return specs;
    };
  }
  if (!op.lower) op.lower = [&op](const Call& call) { return lower_terms(call, op.decompose); };
}

struct Registry {
  Registry() {
#define WGOPS_ADD(name) std::ranges::move(name(), std::back_inserter(operators));
    WGOPS_FILES(WGOPS_ADD)
    for (Operator& op : operators) {
      if (count_required(op.outputs) < op.outputs.size())
        op.attributes.push_back(
            {"num_outputs",
             "integer: how many of the outputs to give (default: those that are not optional)"});
      if (op.decompose) complete_decomposed(op);
      by_id.emplace(op.id, &op);
    }
    for (Operator& op : operators) {
      if (op.id.starts_with("wgops.")) continue;
      op.namesake = !op.id.starts_with("ai.onnx.") && by_id.contains(fmt::format("ai.onnx.{}", op.name()));
      sorted.push_back(&op);
      by_id.emplace(op.name(), &op);
      by_name.emplace(lower_case(op.id), &op);
      by_name.emplace(lower_case(op.name()), &op);
    }
    std::ranges::sort(sorted, {}, &Operator::name);
  }

  Operators operators;
  std::vector<const Operator*> sorted;
  std::unordered_map<std::string, const Operator*> by_name;     ///< in lower case
  std::unordered_map<std::string_view, const Operator*> by_id;  ///< and by name, with the primitives
};

const Registry& registry() {
  static const Registry all;
  return all;
}

template <class Named>
std::string names(const std::vector<Named>& all) {
  std::vector<std::string_view> list(all.size());
  std::ranges::transform(all, list.begin(), &Named::name);
  return list.empty() ? "none" : fmt::format("{}", fmt::join(list, ", "));
}

void check_operands(std::string_view what, const std::vector<Operand>& operands,
                    const std::vector<TensorSpec>& specs) {
  if (!operands.empty() && operands[0].repeats) {
    if (specs.empty() || specs.size() > kMaxOperands)
      fail("got {} {}, but takes from 1 to {}", specs.size(), what, kMaxOperands);
  } else if (specs.size() < count_required(operands) || specs.size() > operands.size()) {
    fail("got {} {}, but takes {}", specs.size(), what, names(operands));
  }
  for (std::size_t i = 0; i < specs.size(); ++i) {
    with_context([&] { return operand_name(operands, i); }, [&] { return specs[i].bytes(); });
    if (is_four_bit(specs[i].dtype) && !operand_at(operands, i).four_bit)
      fail<Unsupported>("{} is {}, but cannot have a 4-bit dtype", operand_name(operands, i),
                        dtype_name(specs[i].dtype));
  }
}

}  // namespace

Specs infer_unlabelled(const Operator& op, const Request& request) {
  check_operands("inputs", op.inputs, request.inputs);
  if (!request.outputs.empty()) check_operands("outputs", op.outputs, request.outputs);
  for (const auto& [name, value] : request.attributes) {
    if (std::ranges::count(op.attributes, name, &AttributeInfo::name) == 0) {
      fail("unknown attribute {} = {}; known: {}", name, to_string(value), names(op.attributes));
    }
  }
  std::vector<TensorSpec> outputs = op.infer(request);
  if (const auto required = static_cast<std::int64_t>(count_required(op.outputs));
      required < std::ssize(op.outputs)) {
    const std::int64_t count = get_int(request.attributes, "num_outputs")
                                   .value_or(std::max<std::int64_t>(std::ssize(request.outputs), required));
    if (count < required || count > std::ssize(outputs))
      fail("{} outputs are asked for, but it gives from {} to {}", count, required, outputs.size());
    outputs.resize(count);
  }
  check_operands("outputs", op.outputs, outputs);
  if (!request.outputs.empty() && request.outputs.size() != outputs.size())
    fail("{} outputs are declared, but there are {}", request.outputs.size(), outputs.size());
  for (std::size_t i = 0; i < request.outputs.size(); ++i) {
    if (request.outputs[i] != outputs[i]) {
      fail("{} is declared as {}, but the result is {}", operand_name(op.outputs, i),
           to_string(request.outputs[i]), to_string(outputs[i]));
    }
  }
  return outputs;
}

std::span<const Operator* const> all_operators() { return registry().sorted; }

std::size_t count_required(std::span<const Operand> operands) {
  return std::ranges::count(operands, false, &Operand::optional);
}

const Operand& operand_at(std::span<const Operand> operands, std::size_t position) {
  return operands[operands[0].repeats ? 0 : position];
}

std::string operand_name(std::span<const Operand> operands, std::size_t position) {
  const Operand& operand = operand_at(operands, position);
  return operand.repeats ? fmt::format("{}_{}", operand.name, position) : std::string(operand.name);
}

const Operator* find_operator(std::string_view name) {
  const auto found = registry().by_name.find(lower_case(name));
  return found == registry().by_name.end() ? nullptr : found->second;
}

const Operator& get_operator(std::string_view name) {
  if (const Operator* op = find_operator(name)) return *op;
  std::vector<std::string_view> known(all_operators().size());
  std::ranges::transform(all_operators(), known.begin(), &Operator::name);
  fail<Unsupported>("unknown operator '{}'; known: {}", name, fmt::join(known, ", "));
}

const Operator& get_primitive(std::string_view name) {
  const auto found = registry().by_id.find(name);
  return found != registry().by_id.end() ? *found->second : get_operator(name);
}

std::vector<const AttributeInfo*> Operator::onnx_inputs() const {
  std::vector<const AttributeInfo*> all(inputs.size());
  for (const AttributeInfo& attribute : attributes) {
    const auto place = static_cast<std::ptrdiff_t>(attribute.position);
    if (attribute.is_operand) all.insert(place > 0 ? all.begin() + place : all.end(), &attribute);
  }
  return all;
}

}  // namespace wgops::ops

std::vector<wgops::TensorSpec> wgops::infer_outputs(const Request& request) {
  const ops::Operator& op = ops::get_operator(request.op);
  return with_context(op.name(), [&] { return ops::infer_unlabelled(op, request); });
}
