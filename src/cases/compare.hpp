#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/host_tensor.hpp"

namespace wgops::cases {

/// An element passes if |got - want| <= absolute + relative * |want| + its own error, or with `bitwise` if it
/// has the same bits. In both ways infinities must match, and a NaN passes only with `allow_nan`.
struct Tolerance {
  bool bitwise = false;
  double absolute = 0;
  double relative = 0;
  bool allow_nan = false;
  std::vector<float> errors = {};  ///< empty, or one for each element that is compared
};

struct Mismatch {
  std::uint64_t index = 0;  ///< flat, of the first wrong element
  Shape position;           ///< the same, by axis
  std::string got;
  std::string want;
  std::uint64_t wrong = 0;
  std::uint64_t compared = 0;
};

/// "3 of 24 elements are wrong; the first is at index 7 [0, 1, 3]: got 1.5, want 2".
std::string to_string(const Mismatch& mismatch);

/// Nothing if all elements pass. Throws InvalidArgument if the specs differ.
std::optional<Mismatch> compare(const HostTensor& got, const HostTensor& want, const Tolerance& tolerance);

/// The same for tensors of rank 1 that hold the elements at `indices` of a tensor of shape `whole`.
std::optional<Mismatch> compare_sample(const HostTensor& got, const HostTensor& want,
                                       const Tolerance& tolerance, std::span<const std::uint64_t> indices,
                                       const Shape& whole);

/// Of the finite elements.
double largest_magnitude(const HostTensor& tensor);
/// The largest |got - want| over the largest |want|. Infinite if a NaN or an infinity is in only one of them.
double relative_error(const HostTensor& got, const HostTensor& want);

}  // namespace wgops::cases
