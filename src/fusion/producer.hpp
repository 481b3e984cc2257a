#pragma once

#include "kernels/epilogue/epilogue.hpp"

namespace wgops::fusion {

class Lowering;

/// A kernel that is no map, such as a product, with its operands chosen. Its result reads as a dense
/// temporary, but it does not run until a kernel needs that. If the kernel is a map over the whole result, in
/// any order, the producer is offered it as an epilogue, and the temporary is never written.
class Producer {
 public:
  Producer() = default;
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;
  virtual ~Producer() = default;

  /// It must take the one that stores its result as it is.
  virtual bool takes(const kernels::Planner& planner, const kernels::Epilogue& epilogue) const = 0;
  /// Adds its dispatches, as one stage. Returns the bytes that it reads, beside the epilogue's.
  virtual std::int64_t run(Lowering& lowering, const kernels::Epilogue& epilogue) const = 0;
};

}  // namespace wgops::fusion
