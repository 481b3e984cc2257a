#include "cases/read_graph.hpp"

#include "core/fail.hpp"
#include "core/graph_json.hpp"

namespace wgops::cases {
namespace {

/// Constants are made when the file is read, unlike inputs.
constexpr std::uint64_t kMaxConstantBytes = 1 << 20;

}  // namespace

Graph read_graph(const Json& entry, TensorReader& tensors) {
  std::uint64_t bytes = 0;
  std::size_t count = 0;
  Graph graph = graph_from_json(entry.at("graph"), [&](const Json& tensor, Graph::Constant& constant) {
    bytes += TensorReader::spec(tensor).bytes();
    if (bytes > kMaxConstantBytes)
      fail<Unsupported>("{} takes the constants past {} bytes: make it an input", tensor.path(),
                        kMaxConstantBytes);
    constant.data = make_tensor(constant.spec, tensors.contents(tensor, constant.spec, count++)).data;
  });
  graph.outputs = entry.at("outputs").keys();
  graph.inputs.clear();
  for (const std::string& name : entry.at("inputs").keys()) {
    const TensorSpec spec = TensorReader::spec(entry.at("inputs").at(name));
    graph.inputs.push_back({name, spec.dtype, std::vector<Dimension>(spec.shape.begin(), spec.shape.end())});
  }
  return graph;
}

}  // namespace wgops::cases
