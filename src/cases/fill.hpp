#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <variant>

#include "core/host_tensor.hpp"
#include "reference/reference.hpp"

namespace wgops::cases {

// Recipes for a tensor's contents. Element i is a function of i alone, so any part of a huge tensor can be
// made without the rest.
namespace fill {

/// Floats in [-2, 2), integers over their whole range, a fair coin for bool.
struct Varied {
  std::uint64_t seed = 0;
};

/// Random bit patterns. One float in four is a NaN with a payload, an infinity, a signed zero or a subnormal.
struct Bits {
  std::uint64_t seed = 0;
};

struct Normal {
  std::uint64_t seed = 0;
  double scale = 1;
};

/// In [0, scale), or in [-scale, scale).
struct Uniform {
  std::uint64_t seed = 0;
  double scale = 1;
  bool is_signed = false;
};

/// Whole numbers in [min, max).
struct RandomIntegers {
  std::uint64_t seed = 0;
  std::int64_t min = 0;
  std::int64_t max = 2;
};

/// i * step % mod.
struct LinearMod {
  std::int64_t step = 1;
  std::int64_t mod = 251;
};

/// Both ends are included.
struct Linspace {
  double start = 0;
  double end = 1;
};

/// offset + scale * (sin((i + 1) * sin_step) + 0.67 * cos((i + 3) * cos_step)).
struct Waves {
  double offset = 0;
  double scale = 1;
  double sin_step = 0.37;
  double cos_step = 0.11;
};

/// The elements of `list`, which has the tensor's dtype, over and over.
struct Listed {
  std::shared_ptr<const HostTensor> list;
};

}  // namespace fill

using Fill = std::variant<fill::Varied, fill::Bits, fill::Normal, fill::Uniform, fill::RandomIntegers,
                          fill::LinearMod, fill::Linspace, fill::Waves, fill::Listed>;

Fill listed(HostTensor list);

/// Random elements that repeat with a long prime period, which differs from one operand to the next. Being
/// prime, it lines up with no row or tile, so a misplaced element still shows.
Fill noise_fill(DType dtype, std::size_t operand);
std::int64_t noise_period(std::size_t operand);

/// Any one element, for `reference::sample`. It keeps a copy of its arguments.
reference::Source make_source(const TensorSpec& spec, const Fill& fill);
/// Fills `bytes`, a whole number of elements, with the elements from the flat index `first` on.
void make_elements(const TensorSpec& spec, const Fill& fill, std::uint64_t first, std::span<std::byte> bytes);
HostTensor make_tensor(const TensorSpec& spec, const Fill& fill);

}  // namespace wgops::cases
