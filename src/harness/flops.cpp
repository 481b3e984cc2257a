#include "harness/flops.hpp"

#include <algorithm>

#include "core/attributes.hpp"
#include "graph/plan.hpp"
#include "ops/host_operand.hpp"

namespace wgops::harness {
namespace {

double count_of(const TensorSpec& spec) { return static_cast<double>(spec.elements()); }
double extent_of(const TensorSpec& spec, std::size_t axis) { return static_cast<double>(spec.shape[axis]); }

/// Each element of the queries and of the result meets each key that its query may see.
double attention_multiply_adds(const Request& request, std::size_t past_input, std::string_view causal_flag) {
  const auto given = [&](std::size_t input) {
    return input < request.inputs.size() && request.inputs[input].shape.size() > 1;
  };
  const auto tokens = [&](std::size_t input) {
    return extent_of(request.inputs[input], request.inputs[input].shape.size() == 4 ? 2 : 1);
  };
  const double queries = tokens(0);
  const double keys = tokens(given(1) ? 1 : 0);
  const double past = given(past_input) ? tokens(past_input) : 0;
  const double triangle = std::min(queries, keys);
  const double seen = get_flag(request.attributes, causal_flag)
                          ? past + (triangle * triangle / 2 + (queries - triangle) * keys) / queries
                          : past + keys;
  const double query_elements = count_of(request.inputs[0]) / (given(1) ? 1 : 3);
  return (query_elements + count_of(request.outputs[0])) * seen;
}

double multiply_adds(const Request& request) {
  const std::string_view op = ops::get_operator(request.op).name();
  const double outputs = count_of(request.outputs[0]);
  if (outputs == 0 || request.inputs.empty() || request.inputs[0].elements() == 0) return 0;
  const TensorSpec& x = request.inputs[0];
  if (op == "MatMul" || op == "Gemm" || op == "MatMulNBits" || op == "MatMulBnb4" || op == "MatMulInteger")
    return outputs * extent_of(x, get_flag(request.attributes, "transA") ? 0 : x.shape.size() - 1);
  // A transposed convolution spreads each input, and never multiplies the zeros that its stride inserts.
  if (op == "Conv" || op == "ConvInteger" || op == "DeformConv" || op == "ConvTranspose")
    return (op != "ConvTranspose" ? outputs : count_of(x)) * count_of(request.inputs[1]) /
           extent_of(request.inputs[1], 0);
  if (op == "GroupQueryAttention") {
    const std::uint64_t total =
        ops::get_element(request.attributes, "total_sequence_length", DType::int64).value();
    return 2 * outputs * (static_cast<double>(total) - (extent_of(x, 1) - 1) / 2);
  }
  if (op == "RNN" || op == "GRU" || op == "LSTM")
    return count_of(x) / extent_of(x, 2) * (count_of(request.inputs[1]) + count_of(request.inputs[2]));
  if (op == "Attention") return attention_multiply_adds(request, 4, "is_causal");
  if (op == "MultiHeadAttention") return attention_multiply_adds(request, 6, "unidirectional");
  return 0;
}

}  // namespace

double flops_of(const Request& request) { return 2 * multiply_adds(request); }

double flops_of(const cases::Case& test) {
  if (!test.network) return flops_of(test.request);
  if (test.is_segmented()) return 0;
  double sum = 0;
  for (const std::optional<Request>& request : graph::resolve(*test.network, test.request).requests)
    sum += request ? flops_of(*request) : 0;
  return sum;
}

}  // namespace wgops::harness
