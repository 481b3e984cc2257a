#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/bounds.hpp"
#include "runtime/buffers.hpp"
#include "runtime/lru.hpp"
#include "runtime/programs.hpp"

namespace wgops::runtime {

/// The buffers behind a plan's slots.
struct Operands {
  /// The inputs, the outputs, the temporaries, the constants, and scratch if there is any.
  std::vector<std::shared_ptr<Buffer>> buffers;
  std::size_t input_count = 0;
  std::uint64_t scratch_offset = 0;
  std::shared_ptr<const std::vector<std::shared_ptr<Buffer>>> weights =
      {};  ///< the same for every call of a program
};

/// A program with a bind group for each of its dispatches.
struct BoundProgram {
  std::shared_ptr<const Program> program;
  std::vector<std::shared_ptr<WGPUBindGroupImpl>> groups;  ///< shared with other bindings of the program
  std::vector<std::uint64_t> buffer_ids;
  std::uint64_t scratch_offset = 0;

  void record_dispatch(WGPUComputePassEncoder pass, std::size_t index) const;
  void record(WGPUComputePassEncoder pass) const;
};

/// Binds programs to buffers, and keeps the recent results.
class Bindings {
 public:
  explicit Bindings(const Gpu& gpu) : gpu_(gpu) {}

  std::shared_ptr<const BoundProgram> bind(const std::shared_ptr<const Program>& program,
                                           const Operands& operands);
  /// Drops the bind groups that would keep the buffer alive.
  void forget(const Buffer& buffer);
  void forget_all() { cache_.clear(); }
  void forget_network(std::uint64_t serial) {
    cache_.erase_if([&](const BoundProgram& bound) { return bound.program->network == serial; });
  }

  std::size_t cached() const { return cache_.size(); }
  std::uint64_t created_groups() const { return created_; }

 private:
  const Gpu& gpu_;
  std::uint64_t created_ = 0;
  Lru<BoundProgram> cache_{kMaxBindings, kMaxCacheBytes};
  std::vector<std::uint64_t> key_;  ///< kept for its capacity
};

}  // namespace wgops::runtime
