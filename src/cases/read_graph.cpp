#include "cases/read_graph.hpp"

#include "cases/read_nodes.hpp"
#include "core/fail.hpp"

namespace wgops::cases {
namespace {

/// Constants are made when the file is read, unlike inputs.
constexpr std::uint64_t kMaxConstantBytes = 1 << 20;

}  // namespace

Graph read_graph(const Json& entry, TensorReader& tensors) {
  const Json given = entry.at("graph");
  Graph graph{.nodes = read_nodes(given.at("nodes")), .outputs = entry.at("outputs").keys()};
  for (const std::string& name : entry.at("inputs").keys()) {
    const TensorSpec spec = TensorReader::spec(entry.at("inputs").at(name));
    graph.inputs.push_back({name, spec.dtype, std::vector<Dimension>(spec.shape.begin(), spec.shape.end())});
  }
  const std::optional<Json> constants = given.find("constants");
  std::uint64_t bytes = 0;
  for (const std::string& name : constants ? constants->keys() : std::vector<std::string>{}) {
    const Json tensor = constants->at(name);
    const TensorSpec spec = TensorReader::spec(tensor);
    bytes += spec.bytes();
    if (bytes > kMaxConstantBytes)
      fail<Unsupported>("{} takes the constants past {} bytes: make it an input", tensor.path(),
                        kMaxConstantBytes);
    graph.constants.push_back(
        {name, spec, make_tensor(spec, tensors.contents(tensor, spec, graph.constants.size())).data});
  }
  return graph;
}

}  // namespace wgops::cases
