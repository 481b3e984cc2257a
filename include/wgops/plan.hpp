#pragma once

#include <wgops/types.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace wgops {

/// One use of an operator, with no data.
struct Request {
  std::string op;                  ///< "ai.onnx.Resize", or just "Resize"
  std::vector<TensorSpec> inputs;  ///< the operands that live on the GPU, in the operator's order
  Attributes attributes = {};
  std::vector<TensorSpec> outputs = {};  ///< optional; checked if given, and Resize may take its sizes here
};

/// Validates the request and returns what it produces.
std::vector<TensorSpec> infer_outputs(const Request& request);

/// The device limits that planning depends on. The defaults are WebGPU's.
struct Limits {
  std::uint64_t max_buffer_bytes = std::uint64_t{256} << 20;
  std::uint64_t max_binding_bytes = std::uint64_t{128} << 20;
  std::uint32_t binding_alignment = 256;
  std::uint32_t max_workgroup_bytes = 16384;
  std::uint32_t max_workgroup_size = 256;
  std::uint32_t max_workgroups = 65535;   ///< per dimension
  std::uint32_t max_storage_buffers = 8;  ///< per shader

  bool operator==(const Limits&) const = default;
};

/// Overrides the planner's choices. They change the speed, never the meaning.
/// `wgops ops OP` lists the names; these follow the kernels, so they may differ between releases.
struct KernelChoice {
  std::string variant = {};  ///< empty: the planner picks; one that does not apply is Unsupported
  std::map<std::string, std::int64_t, std::less<>> tunables = {};

  bool operator==(const KernelChoice&) const = default;
};

/// The dispatches that compute a request, made without a device: for dense operands, each at the start of
/// a buffer of its own whose size is rounded up to 4 bytes.
class Plan {
 public:
  explicit Plan(const Request& request, const Limits& limits = {}, const KernelChoice& kernel = {});

  const std::vector<TensorSpec>& outputs() const;
  std::uint64_t scratch_bytes() const;
  /// WGSL, bindings, parameters and grids, in the format of docs/embedding.md.
  std::string to_json() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace wgops
