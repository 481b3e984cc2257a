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

struct Operand {
  std::string_view name;
  std::string_view alias;  ///< another name that files use for it
  std::string_view summary;
  bool repeats = false;    ///< there are one or more, NAME_0 and so on, and no other operand
  bool spec_only = false;  ///< its elements are not read
  /// Such inputs and outputs come last. An input that is left out before one that is given has the shape [0].
  bool optional = false;
  bool four_bit = false;  ///< an input that may be int4 or uint4, whose `Value` is then its bytes
};

struct AttributeInfo {
  std::string_view name;
  std::string_view summary;
  bool is_operand = false;   ///< ONNX passes it as a tensor, which the host reads
  bool is_scalar = false;    ///< such an operand of one element, which a graph may also leave on the GPU
  bool gives_dtype = false;  ///< such an operand whose dtype becomes the attribute `dtype`
};

/// False for an optional input that was left out.
inline bool is_given(const Request& request, std::size_t input) {
  return input < request.inputs.size() && request.inputs[input].shape != Shape{0};
}
/// How many of the operands are not optional.
std::size_t count_required(std::span<const Operand> operands);

/// A valid request, with `outputs` filled in, and its operands.
struct Call {
  const Request& request;
  fusion::Lowering& lowering;
  std::vector<fusion::Value> inputs;
  std::map<std::string_view, fusion::Value> scalars = {};  ///< those that are no attribute

  /// Null for an optional input that was left out.
  const fusion::Value* input(std::size_t position) const {
    return is_given(request, position) ? &inputs[position] : nullptr;
  }
  const TensorSpec& result() const { return request.outputs[0]; }
};

using Specs = std::vector<TensorSpec>;
using Values = std::vector<fusion::Value>;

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

  bool in_place = false;    ///< the output may be the very same tensor as an input
  bool reshapes = false;    ///< the output is the first input's bytes
  bool has_kernel = false;  ///< its inputs flow into a kernel of its own, not into that of its result
  bool folds = true;        ///< the host can evaluate it on a few numbers

  /// "Tile".
  std::string_view name() const { return id.substr(id.rfind('.') + 1); }
};

/// In order of name.
std::span<const Operator* const> all_operators();
/// By id or by name, in any letter case. Null if there is none.
const Operator* find_operator(std::string_view name);
/// As `find_operator`, but throws Unsupported.
const Operator& get_operator(std::string_view name);

/// The operand at a position of `op.inputs` or `op.outputs`, and its name there.
const Operand& operand_at(std::span<const Operand> operands, std::size_t position);
std::string operand_name(std::span<const Operand> operands, std::size_t position);

/// As `infer_outputs`, but errors do not name the operator.
Specs infer_unlabelled(const Operator& op, const Request& request);

/// Validates the request and the placements (sizes against the limits, outputs that overlap inputs), and
/// plans. Pure, and safe to call from any thread.
kernels::Plan make_plan(const Request& request, const kernels::Target& target);

}  // namespace wgops::ops
