#pragma once

#include <wgops/device.hpp>
#include <wgops/graph.hpp>

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace wgops {

using NamedTensors = std::map<std::string, Tensor, std::less<>>;

/// How far a slow step has come.
struct Progress {
  std::string_view step;  ///< "reading", "loading weights" or "compiling shaders"
  std::uint64_t done = 0;
  std::uint64_t total = 0;
};

/// Called on the thread that loads or runs the model.
using OnProgress = std::function<void(const Progress&)>;

struct ModelOptions {
  /// Any of the graph's tensors, inner ones too. Only these are computed. Empty: the graph's own outputs.
  std::vector<std::string> outputs = {};
  /// Makes reading an output throw InvalidArgument if its run met a Gather index out of range.
  bool check_indices = false;
  OnProgress on_progress = {};
  /// A run whose Loops take more trips in all throws Unsupported.
  std::uint64_t max_loop_trips = 100000;
  /// False keeps the sums of a MatMulNBits in float32, whatever its `accuracy_level` allows.
  bool reduced_precision = true;
};

/// What a model takes, gives and needs.
struct ModelInfo {
  struct Value {
    std::string name;
    std::optional<DType> dtype = {};  ///< absent: not declared, or none of ours
    std::optional<std::vector<Dimension>> shape = {};
    bool has_default = false;
  };

  std::vector<Value> inputs = {};
  std::vector<Value> outputs = {};
  std::map<std::string, std::int64_t> opsets = {};  ///< by domain
  std::uint64_t weight_bytes = 0;
  std::map<std::string, std::uint64_t> operators = {};  ///< how many nodes of each the outputs need
  std::vector<std::string> lacking = {};                ///< those of them that wgops lacks
  std::vector<std::string> notices = {};
};

/// An `.onnx` file, or its bytes, as a graph: with functions inlined, older opsets put in today's terms, and
/// only what the outputs need. Both are in the target `wgops::onnx`.
Graph read_onnx(const std::filesystem::path& file, const ModelOptions& options = {});
Graph read_onnx(std::span<const std::byte> bytes, const ModelOptions& options = {});

/// A shared handle to a graph on a device, which runs it fused. Like its device, it may be used from several
/// threads at once.
class Model {
 public:
  /// Throws Unsupported, listing them all, if the graph has operators that wgops lacks.
  /// Move the graph in, and its weights leave host memory.
  Model(const Device& device, Graph graph, const ModelOptions& options = {});
  /// These need the target `wgops::onnx`.
  static Model load(const Device& device, const std::filesystem::path& file,
                    const ModelOptions& options = {});
  static Model load(const Device& device, std::span<const std::byte> bytes, const ModelOptions& options = {});

  /// These need no GPU, and describe a model that wgops cannot run too. The last two need `wgops::onnx`.
  static ModelInfo describe(const Graph& graph);
  static ModelInfo describe(const std::filesystem::path& file);
  static ModelInfo describe(std::span<const std::byte> bytes);
  const ModelInfo& info() const;

  /// Those that a run needs. It may also be given those that have a default.
  const std::vector<Graph::Input>& inputs() const;
  const std::vector<std::string>& outputs() const;
  /// The inputs whose values planning needs, such as a Reshape's `shape`. Give these as `host_values`: as
  /// tensors they are read back first, which waits for the GPU.
  const std::vector<std::string>& host_inputs() const;

  /// Adds a run to the device's batch, and returns the outputs in their order. Plans are cached by the
  /// inputs' shapes and the host's values. Where values on the GPU decide a shape or a branch, it waits for
  /// them.
  std::vector<Tensor> run(const NamedTensors& inputs, const Attributes& host_values = {},
                          const CallOptions& options = {}) const;
  /// Does everything but run it. May compile shaders for these very extents.
  Prepared prepare(const NamedTensors& inputs, const Attributes& host_values = {},
                   const CallOptions& options = {}) const;

 private:
  friend struct runtime::Access;
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace wgops
