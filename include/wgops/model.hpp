#pragma once

#include <wgops/device.hpp>
#include <wgops/graph.hpp>

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace wgops {

/// An `.onnx` file as a graph, with older opsets put in today's terms. It is in the target `wgops::onnx`.
Graph read_onnx(const std::filesystem::path& file);

using NamedTensors = std::map<std::string, Tensor, std::less<>>;

/// How far a slow step has come.
struct Progress {
  std::string_view step;  ///< "reading", "loading weights" or "compiling shaders"
  std::uint64_t done = 0;
  std::uint64_t total = 0;
};

/// Called on the thread that loads or runs the model.
using OnProgress = std::function<void(const Progress&)>;

/// A shared handle to a graph on a device, which runs it fused. Like its device, it may be used from several
/// threads at once.
class Model {
 public:
  /// Throws Unsupported, listing them all, if the graph has operators that wgops lacks.
  Model(const Device& device, Graph graph);
  /// Needs the target `wgops::onnx`.
  static Model load(const Device& device, const std::filesystem::path& file);

  /// Without those that have a constant.
  const std::vector<Graph::Input>& inputs() const;
  const std::vector<std::string>& outputs() const;
  /// The inputs whose values planning needs, such as a Reshape's `shape`. Give these as `host_values`: as
  /// tensors they are read back first, which waits for the GPU.
  const std::vector<std::string>& host_inputs() const;

  /// Adds a run to the device's batch, and returns the outputs in their order. Plans are cached by the
  /// inputs' shapes and the host's values.
  std::vector<Tensor> run(const NamedTensors& inputs, const Attributes& host_values = {},
                          const CallOptions& options = {}) const;
  /// Does everything but run it. May compile shaders for these very extents.
  Prepared prepare(const NamedTensors& inputs, const Attributes& host_values = {},
                   const CallOptions& options = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace wgops
