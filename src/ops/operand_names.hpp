#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/operator.hpp"

/// Operands by name: ONNX's, an alias, or that of Hugging Face's kernel collection. That collection writes
/// names in lower case, calls repeated inputs `a`, `b` and so on, and a first output `y`.
namespace wgops::ops {

/// The position in `op.inputs`.
std::optional<std::size_t> find_input(const Operator& op, std::string_view name);
/// The position among an ONNX node's inputs, which end with those that the host reads.
std::optional<std::size_t> find_node_input(const Operator& op, std::string_view name);

/// For each input of the call, its position in `names`. Host-read operands may be among the names.
/// An optional input that is left out before one that is given gets `names.size()`.
/// Throws for a name that is unknown, repeated or missing.
std::vector<std::size_t> match_inputs(const Operator& op, std::span<const std::string> names);

/// Every name of an output, its own first.
std::vector<std::string> output_names(const Operator& op, std::size_t position);
std::optional<std::size_t> find_output(const Operator& op, std::string_view name);
/// As `find_output`, but throws, listing the names.
std::size_t output_position(const Operator& op, std::string_view name);

}  // namespace wgops::ops
