#pragma once

#include <wgops/model.hpp>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/plan.hpp"
#include "runtime/batch.hpp"
#include "runtime/bounds.hpp"
#include "runtime/gpu.hpp"
#include "runtime/lru.hpp"

namespace wgops::runtime {

struct Pipeline {
  Owned<WGPUBindGroupLayout> layout;
  Owned<WGPUComputePipeline> handle;
};

/// Throws DeviceError for a shader that the device rejects.
Pipeline compile_pipeline(const Gpu& gpu, std::string_view wgsl, std::span<const kernels::Binding> bindings);

struct BoundProgram;

/// A plan with its pipelines, and with its parameters and tables on the device.
struct Program {
  struct Step {
    std::shared_ptr<const Pipeline> pipeline;
    std::shared_ptr<const Owned<WGPUBuffer>> constants;
    std::uint64_t parameters_offset = 0;
    std::uint64_t table_offset = 0;
  };

  std::uint64_t id = 0;  ///< never used again
  kernels::Plan plan;
  std::uint64_t network = 0;  ///< the serial of the graph that it runs, if it runs one
  std::vector<Step> steps;    ///< one for each dispatch
  std::size_t bytes = 0;      ///< roughly what it holds
  mutable std::weak_ptr<const BoundProgram> last_bound = {};
};

/// Turns plans into programs, and keeps the recent ones and their parts.
class Programs {
 public:
  Programs(const Gpu& gpu, Batch& batch) : gpu_(gpu), batch_(batch) {}

  std::shared_ptr<const Program> find(std::string_view key) { return programs_.find(key); }
  std::shared_ptr<const Program> insert(std::string key, kernels::Plan plan, std::uint64_t network,
                                        const OnProgress& on_progress);
  /// A program that is not kept.
  Program build(kernels::Plan plan, const OnProgress& on_progress = {});
  /// One for each dispatch. Those that are not cached compile on several threads.
  std::vector<std::shared_ptr<const Pipeline>> pipelines_for(std::span<const kernels::Dispatch> dispatches,
                                                             const OnProgress& on_progress);
  /// For when equal requests would now be planned differently.
  void forget_plans() { programs_.clear(); }
  /// Those too, and the buffers of their parameters.
  void forget_buffers() {
    programs_.clear();
    constants_.clear();
  }
  void forget_network(std::uint64_t serial) {
    programs_.erase_if([&](const Program& program) { return program.network == serial; });
  }

  std::size_t cached_programs() const { return programs_.size(); }
  std::size_t cached_pipelines() const { return pipelines_.size(); }
  std::uint64_t compiled_pipelines() const { return compiled_; }

 private:
  std::shared_ptr<const Owned<WGPUBuffer>> upload_constants(std::string bytes);

  const Gpu& gpu_;
  Batch& batch_;
  Lru<Pipeline> pipelines_{kMaxPipelines, kMaxCacheBytes};
  /// By contents: plans that differ only in where they bind share one buffer, which stays in the GPU's cache.
  Lru<Owned<WGPUBuffer>> constants_{kMaxPrograms, kMaxCacheBytes};
  Lru<Program> programs_{kMaxPrograms, kMaxCacheBytes};
  std::uint64_t compiled_ = 0;
  std::uint64_t built_ = 0;
};

}  // namespace wgops::runtime
