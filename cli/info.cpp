// The command `info`.
#include <wgops/model.hpp>

#include "commands.hpp"

namespace wgops::cli {

Status info(const Options& options, Console& console) {
  const Graph graph = read_onnx(options.op);
  for (const Graph::Input& input : graph.inputs) console.line("input " + input.name);
  for (const std::string& name : graph.outputs) console.line("output " + name);
  return Status::success;
}

}  // namespace wgops::cli
