#include "io/graph_stream.hpp"

#include "core/graph_json.hpp"

namespace wgops::io {

void stream_graph(const Graph& graph, std::ostream& stream) {
  std::vector<const Graph::Constant*> constants;
  stream << graph_to_json(graph, constants) << '\n';
  for (const Graph::Constant* constant : constants)
    stream.write(reinterpret_cast<const char*>(constant->data.data()), std::ssize(constant->data));
  stream.flush();
}

}  // namespace wgops::io
