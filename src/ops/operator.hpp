#pragma once

#include <wgops/plan.hpp>

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fusion/lowering.hpp"
#include "kernels/plan.hpp"

namespace wgops::ops {

/// The most inputs or outputs of one call.
inline constexpr std::size_t kMaxOperands = 4096;

inline constexpr std::int64_t kOnlyCount = -1;

struct Operand {
  std::string_view name;
  std::string_view alias;  ///< another name that files use for it
  std::string_view summary;
  bool repeats = false;    ///< there are one or more, NAME_0 and so on, and no other operand
  bool spec_only = false;  ///< its elements are not read
  /// Such inputs and outputs come last. An input that is left out before one that is given has the shape [0].
  bool optional = false;
  bool four_bit = false;  ///< it may be int4 or uint4, and its `Value` is then its bytes
};

struct AttributeInfo {
  std::string_view name;
  std::string_view summary;
  bool is_operand = false;   ///< ONNX passes it as a tensor, which the host reads
  bool is_scalar = false;    ///< such an operand of one element, which a graph may also leave on the GPU
  bool gives_dtype = false;  ///< such an operand whose dtype becomes the attribute `dtype`
  std::size_t position = 0;  ///< of such an operand among ONNX's inputs, if it does not come after the others
};

/// False for an optional input that was left out.
inline bool is_given(const Request& request, std::size_t input) {
  return input < request.inputs.size() && request.inputs[input].shape != Shape{0};
}
/// How many of the operands are not optional.
std::size_t count_required(std::span<const Operand> operands);

/// What becomes of one output.
struct Use {
  bool wanted = true;
  std::optional<kernels::View> destination = {};  ///< a lowering may store it there itself
};

/// A valid request, with `outputs` filled in, and its operands.
struct Call {
  const Request& request;
  fusion::Lowering& lowering;
  std::vector<fusion::Value> inputs;
  std::map<std::string_view, fusion::Value> scalars = {};  ///< those that are no attribute
  std::vector<Use> uses = {};                              ///< empty if nothing is known of them

  bool wants(std::size_t output) const {
    return uses.empty() ? output < request.outputs.size() : output < uses.size() && uses[output].wanted;
  }
  const kernels::View* destination(std::size_t output) const {
    return output < uses.size() && uses[output].destination ? &*uses[output].destination : nullptr;
  }
  /// Null for an optional input that was left out.
  const fusion::Value* input(std::size_t position) const {
    return is_given(request, position) ? &inputs[position] : nullptr;
  }
  const TensorSpec& result() const { return request.outputs[0]; }
};

using Specs = std::vector<TensorSpec>;
using Values = std::vector<fusion::Value>;

struct Term;
class Decomposition;
using Terms = std::vector<Term>;

/// An input, and an output that may be the very same tensor.
struct InPlace {
  std::size_t input = 0;
  std::size_t output = 0;

  bool operator==(const InPlace&) const = default;
};

/// An operator's contract and its lowering.
struct Operator {
  std::string_view id;  ///< "ai.onnx.Tile"
  std::string_view summary;
  std::string_view dtypes;
  std::vector<Operand> inputs;  ///< on the GPU, in the order of `Request::inputs`
  std::vector<Operand> outputs;
  std::vector<AttributeInfo> attributes;  ///< those that are operands are in ONNX's order of inputs
  std::vector<std::string_view> variants = {"map_runs", "map_gather"};

  /// Both are called with the right number of valid inputs and with known attribute names only.
  /// It gives the optional outputs too.
  std::function<Specs(const Request&)> infer;
  /// Not called if every output is empty. Values past the request's outputs are dropped.
  std::function<Values(const Call&)> lower;
  /// The operator as calls of others (ops/terms.hpp). It stands in for whichever of those two is empty.
  std::function<Terms(Decomposition&)> decompose;

  bool in_place = false;    ///< the output may be the very same tensor as an input
  bool reshapes = false;    ///< the output is the first input's bytes
  bool has_kernel = false;  ///< its inputs flow into a kernel of its own, not into that of its result
  bool folds = true;        ///< the host can evaluate it on a few numbers
  std::vector<InPlace> updates = {};  ///< its caches
  bool counts = false;  ///< its outputs' shapes need the host operand `count`, which `kOnlyCount` computes
  bool draws = false;   ///< without the attribute `seed`, each run gives it a random uint32 as its last input
  bool controls = false;  ///< the host runs it, between two segments of a network
  bool namesake = false;  ///< one of ONNX's has its short name

  /// "Tile", or the id of a namesake.
  std::string_view name() const { return namesake ? id : id.substr(id.rfind('.') + 1); }
  /// For each of ONNX's inputs, the host operand that it is, or null for one of `inputs`.
  std::vector<const AttributeInfo*> onnx_inputs() const;
};

/// In order of name.
std::span<const Operator* const> all_operators();
/// By id or by name, in any letter case. Null if there is none.
const Operator* find_operator(std::string_view name);
/// As `find_operator`, but throws Unsupported.
const Operator& get_operator(std::string_view name);
/// As `get_operator`, but also finds the operators of the domain `wgops`, which only decompositions call.
const Operator& get_primitive(std::string_view name);

/// The operand at a position of `op.inputs` or `op.outputs`, and its name there.
const Operand& operand_at(std::span<const Operand> operands, std::size_t position);
std::string operand_name(std::span<const Operand> operands, std::size_t position);

/// As `infer_outputs`, but errors do not name the operator.
Specs infer_unlabelled(const Operator& op, const Request& request);

/// Validates the request and the placements (sizes against the limits, outputs that overlap inputs), and
/// plans. Pure, and safe to call from any thread.
kernels::Plan make_plan(const Request& request, const kernels::Target& target);

}  // namespace wgops::ops
