#include "kernels/random_graph.hpp"

#include <algorithm>
#include <cmath>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "kernels/edge_values.hpp"
#include "kernels/random_decomposed.hpp"
#include "kernels/view.hpp"
#include "reference/reference.hpp"

namespace wgops::test {
namespace {

/// Past this a float16 is near its end, and a tolerance means little.
constexpr double kTameBound = 20000;
/// About what a long sum of terms with both signs grows by.
constexpr double kSumGrowth = 40;

struct Drawn {
  std::string name;
  TensorSpec spec;
  bool exact = true;
  double bound = 2;  ///< on a float's magnitude; infinite if it may hold anything
  bool read = false;
  std::optional<cases::Fill> fill = {};
};

std::string random_operator(Random& random) {
  if (random.one_in(3))
    return std::string(callable_operators()[random.between(0, std::ssize(callable_operators()) - 1)]->name());
  // Those that fuse in the most ways.
  if (random.one_in(5))
    return random.pick({"MatMul", "MatMul", "Gemm", "ReduceSum", "ReduceMean", "ReduceMax", "Softmax",
                        "LayerNormalization", "Conv", "Conv", "MaxPool"});
  return random.one_in(2)
             ? random.pick({"Add", "Add", "Sub", "Mul", "Max", "Cast", "Cast", "Cast", "Where", "Less"})
             : random.pick({"Transpose", "Transpose", "Transpose", "Reshape", "Reshape", "Slice", "Concat",
                            "Split", "Pad", "Gather", "Expand", "Tile", "Resize", "Resize"});
}

class Drawing {
 public:
  Drawing(Random& random, std::int64_t elements) : random_(random), elements_(elements) {
    const DType dtype =
        random.pick({DType::float32, DType::float32, DType::float16, DType::float16, DType::uint8,
                     DType::uint8, DType::int32, DType::int64, DType::bfloat16, DType::int16});
    add_input({dtype, random_filled_shape(random, random.between(1, 4), elements)});
  }

  /// False if the node that was drawn does not suit its inputs, or is too large, and so was not added.
  bool try_node() {
    const Drawing before = *this;
    if (add_node()) return true;
    graph_ = before.graph_;
    values_ = before.values_;
    return false;
  }

  cases::Case finish() {
    for (const Drawn& value : values_) {
      if (!value.read || random_.one_in(12)) graph_.outputs.push_back(value.name);
    }
    const auto drawn = [&](const Graph::Input& input) {
      return std::ranges::find(values_, input.name, &Drawn::name);
    };
    Request request{.op = std::string(cases::kGraphOp)};
    for (const Graph::Input& input : graph_.inputs) request.inputs.push_back(drawn(input)->spec);
    cases::Case test = cases::make_case("random", request, 1, std::make_shared<const graph::Network>(graph_));
    for (std::size_t i = 0; i < test.inputs.size(); ++i) {
      if (!test.index_range(i)) test.inputs[i] = drawn(graph_.inputs[i])->fill.value_or(test.inputs[i]);
    }
    return test;
  }

 private:
  std::size_t add_value(const TensorSpec& spec) {
    // A case file lists inputs in order of name.
    values_.push_back({fmt::format("t{:03}", values_.size()), spec});
    return values_.size() - 1;
  }

  std::size_t add_input(const TensorSpec& spec, bool may_be_constant = false) {
    const std::size_t added = add_value(spec);
    Drawn& value = values_[added];
    if (random_.one_in(is_float(spec.dtype) ? 8 : 2)) {
      value.fill = edge_fill(spec.dtype, random_);
      if (is_float(spec.dtype)) value.bound = HUGE_VAL;
    }
    if (may_be_constant && spec.elements() < 200 && !random_.one_in(3)) {
      graph_.constants.push_back(
          {value.name, spec, cases::make_tensor(spec, value.fill.value_or(cases::fill::Varied{added})).data});
    } else {
      graph_.inputs.push_back({value.name, spec.dtype});
    }
    return added;
  }

  /// An earlier value of this spec, or a new input, perhaps through a Transpose.
  std::size_t operand(const TensorSpec& spec) {
    for (const std::int64_t earlier : random_.order(std::ssize(values_))) {
      if (values_[earlier].spec == spec && !random_.one_in(3)) return earlier;
    }
    if (!random_.one_in(6)) return add_input(spec, true);
    const std::size_t reversed = add_input({spec.dtype, {spec.shape.rbegin(), spec.shape.rend()}});
    const std::size_t turned = add_value(spec);
    values_[reversed].read = true;
    values_[turned].bound = values_[reversed].bound;
    graph_.nodes.push_back({"Transpose", {values_[reversed].name}, {values_[turned].name}});
    return turned;
  }

  std::size_t operand_of(const std::string& op, std::size_t position, const TensorSpec& spec) {
    // Indices are always an input, which a case fills within their range.
    if (op.starts_with("Gather") && position == 1) return add_input(spec);
    if (op != "BatchNormalization" || position != 4) return operand(spec);
    const std::size_t variance = add_value(spec);
    graph_.constants.push_back(
        {values_[variance].name, spec, cases::make_tensor(spec, cases::fill::Linspace{0.5, 2}).data});
    return variance;
  }

  bool add_node() {
    const std::size_t first =
        random_.one_in(4) ? random_.between(0, std::ssize(values_) - 1) : values_.size() - 1;
    const TensorSpec x = values_[first].spec;
    const std::string op = random_operator(random_);
    const std::optional<Request> request =
        x.elements() > 0 ? random_request_on(op, x, random_, elements_) : std::nullopt;
    if (!request) return false;
    Graph::Node node{op, {}, {}, request->attributes};
    Drawn made{.bound = 0};
    const std::size_t own = op == "Where" ? 1 : 0;
    for (std::size_t i = 0; i < request->inputs.size(); ++i) {
      const TensorSpec& spec = request->inputs[i];
      if (op.ends_with("Attention") && is_integer(spec.dtype))
        return false;  // lengths, which must be in range
      if (reference::has_sums(op) && spec.elements() == 0) {
        node.inputs.emplace_back();
        continue;
      }
      Drawn& input = values_[i == own ? first : operand_of(op, i, spec)];
      node.inputs.push_back(input.name);
      input.read = true;
      made.exact &= input.exact;
      const double bound = is_float(input.spec.dtype) || !op.starts_with("Cast")
                               ? input.bound
                               : std::ldexp(1, 8 * static_cast<int>(dtype_size(x.dtype)));
      made.bound = (op == "Mul" || op == "PRelu") && i > 0 ? made.bound * bound : made.bound + bound;
    }
    const std::vector<TensorSpec> results = infer_outputs(*request);
    if (!account(*request, results[0].dtype, made)) return false;
    for (const TensorSpec& spec : results) {
      if (spec.elements() == 0 || spec.shape.size() > 6 || kernels::volume(spec.shape) > 2 * elements_)
        return false;
      Drawn& result = values_[add_value(spec)];
      result.exact = made.exact;
      result.bound = is_float(spec.dtype) ? made.bound : 2;
      node.outputs.push_back(result.name);
    }
    graph_.nodes.push_back(node);
    return true;
  }

  /// Turns what is known of a node's inputs into what is known of its result. False if no tolerance would
  /// hold.
  static bool account(const Request& request, DType dtype, Drawn& made) {
    const reference::Accuracy accuracy = reference::accuracy(request);
    if (accuracy.moves) return true;
    const std::string& op = request.op;
    const bool steep = is_one_of(
        op, {"Div", "Reciprocal", "Sqrt", "Log", "Exp", "Pow", "Mod", "Range", "ReduceProd", "ReduceLogSum"});
    const bool jumps = !is_float(dtype) || is_one_of(op, {"Floor", "Ceil", "Round", "Sign"});
    const bool wild = made.bound > kTameBound;
    const bool sums = accuracy.of_inputs > 0 || accuracy.by_element;
    if (wild && sums) return false;
    if (!made.exact && (wild || steep || jumps)) return false;
    made.bound = wild || steep ? HUGE_VAL
                               : made.bound * (accuracy.by_element ? kSumGrowth
                                               : sums              ? 3
                                                                   : 1) +
                                     1;
    made.exact &= op.starts_with("Cast") || !(is_float(dtype) || sums || accuracy.absolute > 0);
    return true;
  }

  Random& random_;
  std::int64_t elements_;
  Graph graph_;
  std::vector<Drawn> values_;
};

}  // namespace

cases::Case random_graph(Random& random, std::int64_t nodes, std::int64_t elements) {
  Drawing drawing(random, elements);
  while (nodes > 0) nodes -= drawing.try_node() ? 1 : 0;
  return drawing.finish();
}

}  // namespace wgops::test
