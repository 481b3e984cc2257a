#pragma once

#include <wgops/types.hpp>

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/host_tensor.hpp"
#include "reference/reference.hpp"

namespace wgops::reference {

/// For each element of an output, the flat index of the input element that it copies: a sum with one term for
/// each of the output's axes.
class IndexMap {
 public:
  using Term = std::function<std::int64_t(std::int64_t coordinate)>;
  /// A term that makes the sum negative: the element comes from no input.
  static constexpr std::int64_t kOutside = -(std::int64_t{1} << 56);

  void add_axis(std::int64_t extent, Term term) { axes_.push_back({extent, std::move(term)}); }

  /// The input elements, or `outside`, for the whole output, which has the given spec.
  HostTensor gather(const HostTensor& input, const TensorSpec& output, std::uint64_t outside = 0) const;
  /// The same for one flat index of the output.
  std::uint64_t element(const Source& input, std::uint64_t index, std::uint64_t outside = 0) const;
  /// The input's flat index for one of the output's. Negative if there is none.
  std::int64_t index(std::uint64_t output_index) const;

 private:
  struct Axis {
    std::int64_t extent;
    Term term;
  };
  std::vector<Axis> axes_;
};

/// NumPy's broadcast of `shape` to `output`.
IndexMap broadcast_map(Shape shape, const Shape& output);

}  // namespace wgops::reference
