#pragma once

#include <wgops/graph.hpp>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cases/case.hpp"
#include "cases/operands.hpp"

namespace wgops::io {

/// The call that a graph makes on `tensors`. They go by the graph's names or, if it has one node, by the
/// operator's. A tensor replaces a constant of its name. `values` give inputs that the host reads, and such a
/// node's attributes.
cases::Call bind_model(Graph graph, std::vector<cases::NamedTensor> tensors, const Attributes& values = {});

/// The position of an output, likewise by either name. Throws for an unknown one.
std::size_t output_position(const Graph& graph, std::string_view name);

/// A case for each `test_data_set_*` beside the model, named after the folder and compared as ONNX does.
/// With none, one case on the declared shapes, checked against the reference. `extents` settles their
/// symbols.
std::vector<cases::Case> load_onnx_cases(const std::filesystem::path& model, const Attributes& extents = {});

}  // namespace wgops::io
