#pragma once

#include <wgops/plan.hpp>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/host_tensor.hpp"
#include "graph/network.hpp"
#include "ops/host_operand.hpp"

namespace wgops::cases {

/// A VALUE of the command line: a JSON number, string, boolean or list of numbers, or else a bare word.
Attribute parse_attribute(std::string_view text);

/// The position among `operands` (`op.inputs` or `op.outputs`) of a name or an alias.
std::optional<std::size_t> find_operand(std::span<const ops::Operand> operands, std::string_view name);
/// As `find_operand` on `op.outputs`, but throws, listing the names.
std::size_t output_position(const ops::Operator& op, std::string_view name);
/// The same among an ONNX node's inputs, which end with those that the host reads.
std::optional<std::size_t> find_node_input(const ops::Operator& op, std::string_view name);

/// For each of `op.inputs`, its position in `names`. Host-read operands may be among the names.
/// Throws for a name that is unknown, repeated or missing.
std::vector<std::size_t> match_inputs(const ops::Operator& op, std::span<const std::string> names);

struct NamedTensor {
  std::string name;
  HostTensor tensor;
  bool is_picture = false;
};

/// A valid request, with `outputs` filled in, and its data.
struct Call {
  Request request;
  std::vector<HostTensor> inputs;
  std::shared_ptr<const graph::Network> network = {};  ///< as in `Case`
};

/// Puts the tensors in the operator's order, turns those that the host reads into attributes, and validates.
Call bind_operands(const ops::Operator& op, Attributes attributes, std::vector<NamedTensor> tensors);

}  // namespace wgops::cases
