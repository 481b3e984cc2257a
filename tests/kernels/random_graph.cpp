#include "kernels/random_graph.hpp"

#include <algorithm>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "kernels/view.hpp"

namespace wgops::test {
namespace {

struct Drawn {
  std::string name;
  TensorSpec spec;
  bool exact = true;
  double bound = 2;  ///< on a float's magnitude
  bool read = false;
};

class Drawing {
 public:
  Drawing(Random& random, std::int64_t elements) : random_(random), elements_(elements) {
    add_input({random.pick({DType::float32, DType::float32, DType::float16, DType::float16, DType::uint8,
                            DType::uint8, DType::int32, DType::int64, DType::bfloat16, DType::int16}),
               random_shape(random, random.between(1, 4), elements)});
  }

  /// False if the node that was drawn is invalid or too large, and so was not added.
  bool try_node() {
    const Drawing before = *this;
    try {
      if (add_node()) return true;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): another is drawn
    }
    graph_ = before.graph_;
    values_ = before.values_;
    return false;
  }

  cases::Case finish() {
    for (const Drawn& value : values_) {
      if (!value.read || random_.one_in(12)) graph_.outputs.push_back(value.name);
    }
    Request request{.op = std::string(cases::kGraphOp)};
    for (const Graph::Input& input : graph_.inputs)
      request.inputs.push_back(std::ranges::find(values_, input.name, &Drawn::name)->spec);
    return cases::make_case("random", request, 1, std::make_shared<const graph::Network>(graph_));
  }

 private:
  std::size_t add_value(const TensorSpec& spec) {
    // A case file lists inputs in order of name.
    values_.push_back({fmt::format("t{:03}", values_.size()), spec});
    return values_.size() - 1;
  }

  std::size_t add_input(const TensorSpec& spec) {
    const std::size_t added = add_value(spec);
    const std::string& name = values_[added].name;
    if (added > 0 && spec.elements() < 40 && dtype_size(spec.dtype) < 8 && spec.dtype != DType::int32 &&
        random_.one_in(2)) {
      graph_.constants.push_back({name, spec, cases::make_tensor(spec, cases::fill::Varied{added}).data});
    } else {
      graph_.inputs.push_back({name, spec.dtype});
    }
    return added;
  }

  /// An earlier value of this spec, or a new input, perhaps through a Transpose.
  std::size_t operand(const TensorSpec& spec) {
    for (const std::int64_t earlier : random_.order(std::ssize(values_))) {
      if (values_[earlier].spec == spec && !random_.one_in(3)) return earlier;
    }
    if (!random_.one_in(6)) return add_input(spec);
    const std::size_t reversed = add_input({spec.dtype, {spec.shape.rbegin(), spec.shape.rend()}});
    const std::size_t turned = add_value(spec);
    values_[reversed].read = true;
    graph_.nodes.push_back({"Transpose", {values_[reversed].name}, {values_[turned].name}});
    return turned;
  }

  bool add_node() {
    const std::size_t first =
        random_.one_in(4) ? random_.between(0, std::ssize(values_) - 1) : values_.size() - 1;
    const TensorSpec x = values_[first].spec;
    if (x.elements() == 0) return false;
    const std::string op =
        random_.one_in(2)
            ? random_.pick({"Add",   "Add",   "Sub",     "Mul",   "Max",  "Sum",  "Neg",   "Abs",
                            "Relu",  "Tanh",  "Sigmoid", "Gelu",  "Clip", "Cast", "Cast",  "Cast",
                            "Where", "Where", "Less",    "Equal", "Not",  "And",  "Floor", "Mod"})
            : random_.pick({"Transpose", "Transpose", "Transpose", "Reshape", "Reshape", "Slice", "Concat",
                            "Split", "Pad", "Gather", "Expand", "Tile", "Trilu", "DepthToSpace",
                            "SpaceToDepth", "Unsqueeze", "Resize", "Resize"});
    const Request request = random_request_on(op, x, random_, elements_);
    const std::vector<TensorSpec> results = infer_outputs(request);
    Graph::Node node{op, {}, {}, request.attributes};
    Drawn made{.bound = 0};
    const std::size_t own = op == "Where" ? 1 : 0;
    for (std::size_t i = 0; i < request.inputs.size(); ++i) {
      Drawn& input = values_[i == own ? first : operand(request.inputs[i])];
      node.inputs.push_back(input.name);
      input.read = true;
      made.exact &= input.exact;
      const double bound = is_float(input.spec.dtype) || op != "Cast"
                               ? input.bound
                               : std::ldexp(1, 8 * static_cast<int>(dtype_size(x.dtype)));
      made.bound = op == "Mul" && i > 0 ? made.bound * bound : made.bound + bound;
    }
    const DType dtype = results[0].dtype;
    const bool filters = op == "Resize" && request.attributes.at("mode") != Attribute("nearest");
    const bool computes = filters || ops::get_operator(op).in_place || op == "Cast";
    if (!made.exact && ((computes && !is_float(dtype)) || op == "Floor" || op == "Mod" || op == "Gather"))
      return false;
    if (is_float(dtype) && made.bound > 20000) return false;
    if (op == "Mod" && is_float(dtype)) return false;
    if (filters) made.bound *= 3;
    made.exact &= !filters && !(computes && is_float(dtype) && op != "Where" && op != "Cast");
    for (const TensorSpec& spec : results) {
      if (spec.elements() == 0 || spec.shape.size() > 6 || kernels::volume(spec.shape) > 2 * elements_)
        return false;
      Drawn& result = values_[add_value(spec)];
      result.exact = made.exact;
      result.bound = is_float(dtype) ? made.bound : 2;
      node.outputs.push_back(result.name);
    }
    graph_.nodes.push_back(node);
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
