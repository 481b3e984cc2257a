#pragma once

#include <wgops/plan.hpp>

#include <span>
#include <string_view>
#include <vector>

#include "kernels/plan.hpp"

namespace wgops::kernels {
class Planner;
}

namespace wgops::ops {

struct Operand {
  std::string_view name;
  std::string_view alias;  ///< ONNX's name for it, where that differs
  std::string_view summary;
};

struct AttributeInfo {
  std::string_view name;
  std::string_view summary;
  bool is_operand = false;  ///< ONNX passes it as a tensor, which the host reads
};

/// An operator's contract and its lowering.
struct Operator {
  std::string_view id;  ///< "ai.onnx.Tile"
  std::string_view summary;
  std::string_view dtypes;
  std::vector<Operand> inputs;  ///< on the GPU, in the order of `Request::inputs`
  std::vector<Operand> outputs;
  std::vector<AttributeInfo> attributes;  ///< those that are operands are in ONNX's order of inputs
  std::vector<std::string_view> variants;

  /// Both are called with the right number of valid inputs and with known attribute names only.
  std::vector<TensorSpec> (*infer)(const Request&) = nullptr;
  /// Not called for an empty output.
  void (*lower)(const Request&, kernels::Planner&) = nullptr;

  bool in_place = false;  ///< the output may be the very same tensor as an input

  /// "Tile".
  std::string_view name() const { return id.substr(id.rfind('.') + 1); }
};

std::span<const Operator* const> all_operators();
/// By id or by name, in any letter case. Null if there is none.
const Operator* find_operator(std::string_view name);
/// As `find_operator`, but throws Unsupported.
const Operator& get_operator(std::string_view name);

/// Validates the request and the placements (sizes against the limits, outputs that overlap inputs), and
/// plans. Pure, and safe to call from any thread.
kernels::Plan make_plan(const Request& request, const kernels::Target& target);

}  // namespace wgops::ops
