#pragma once

#include <wgops/plan.hpp>

#include <string>
#include <string_view>
#include <vector>

#include "core/host_tensor.hpp"
#include "graph/network.hpp"
#include "ops/host_operand.hpp"
#include "ops/operand_names.hpp"

namespace wgops::cases {

/// A VALUE of the command line: a JSON number, string, boolean or list of numbers, or else a bare word.
Attribute parse_attribute(std::string_view text);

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
