#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

namespace wgops::ops {

/// Which kernel each tensor's value flows into, found from the outputs back. A value that flows into several
/// had better be stored than computed by each.
class Flows {
 public:
  using Ids = std::span<const std::size_t>;

  explicit Flows(std::size_t tensors) : flows_(tensors), kernels_(tensors) {}

  void add_output(std::size_t id) { join(id, id); }

  /// Nodes come in reverse order. With `has_kernel` the inputs do not flow on into the results' kernel.
  void add_node(Ids inputs, Ids outputs, bool has_kernel) {
    const auto first = std::ranges::find_if(outputs, [&](std::size_t id) { return used(id); });
    if (first == outputs.end()) return;
    const std::size_t kernel = has_kernel ? kernels_++ : flows_[*first].forks ? *first : *flows_[*first].into;
    for (const std::size_t id : inputs) join(id, kernel);
  }

  bool used(std::size_t id) const { return flows_[id].into.has_value(); }
  bool forks(std::size_t id) const { return flows_[id].forks; }

 private:
  struct Flow {
    /// The tensor that the kernel stores, or a number past the tensors' for a node's own kernel.
    std::optional<std::size_t> into;
    bool forks = false;
  };

  void join(std::size_t id, std::size_t kernel) {
    flows_[id].forks |= flows_[id].into && *flows_[id].into != kernel;
    flows_[id].into = kernel;
  }

  std::vector<Flow> flows_;
  std::size_t kernels_;
};

}  // namespace wgops::ops
