#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/dispatch_builder.hpp"
#include "kernels/map/expression.hpp"

namespace wgops::kernels {

/// The bindings through which leaves read. Reads of one slot share a binding where one holds them all.
class Sources {
 public:
  Sources(const Planner& planner, std::span<const Leaf> leaves);

  std::int64_t bindings() const;
  /// Whether every read fits a binding.
  bool fit() const { return fit_; }

  /// As `DispatchBuilder::reader`, for a view and a range of one of the leaves.
  std::int64_t reader(DispatchBuilder& builder, const std::string& name, const View& view, ByteRange range,
                      std::int64_t bytes, std::int64_t alignment);

 private:
  struct Source {
    Slot slot;
    ByteRange range;
    std::int64_t reads = 0;
    bool shared = false;
    std::string binding = {};  ///< once it is shared and bound
    std::int64_t origin = 0;
  };

  std::vector<Source> sources_;
  bool fit_ = true;
};

}  // namespace wgops::kernels
