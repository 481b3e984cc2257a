#include "cases/compare.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "cases/element_text.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "reference/convert.hpp"

namespace wgops::cases {
namespace {

/// |got - want| for two elements that differ. Doubles cannot tell neighbouring 64-bit integers apart.
double distance(DType dtype, std::uint64_t got, std::uint64_t want) {
  if (dtype == DType::int64) {
    const bool less = static_cast<std::int64_t>(got) < static_cast<std::int64_t>(want);
    return static_cast<double>(less ? want - got : got - want);
  }
  return static_cast<double>(std::max(got, want) - std::min(got, want));
}

bool close(double got, double want, double difference, const Tolerance& tolerance, std::size_t index) {
  if (std::isnan(got) || std::isnan(want)) return tolerance.allow_nan && std::isnan(got) && std::isnan(want);
  if (std::isinf(got) || std::isinf(want)) return got == want;
  const double own = tolerance.errors.empty() ? 0 : tolerance.errors[index];
  return difference <= tolerance.absolute + tolerance.relative * std::abs(want) + own;
}

/// Calls `wrong` with the index of each element that fails.
template <class Wrong>
void find_wrong(const HostTensor& got, const HostTensor& want, const Tolerance& tolerance, Wrong wrong) {
  constexpr std::size_t kBlock = 512;
  const DType dtype = want.spec.dtype;
  const std::size_t size = dtype_size(dtype);
  const bool wide_integers = is_integer(dtype) && size == 8;
  const std::size_t elements = want.data.size() / size;
  std::array<double, kBlock> ours{};
  std::array<double, kBlock> theirs{};
  for (std::size_t first = 0; first < elements; first += kBlock) {
    const std::size_t count = std::min(kBlock, elements - first);
    const bool same = std::memcmp(&got.data[first * size], &want.data[first * size], count * size) == 0;
    if (same && (tolerance.allow_nan || !is_float(dtype))) continue;
    reference::decode_run(dtype, &got.data[first * size], {ours.data(), count});
    reference::decode_run(dtype, &want.data[first * size], {theirs.data(), count});
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t index = first + i;
      const double difference =
          wide_integers ? distance(dtype, got.bits(index), want.bits(index)) : std::abs(ours[i] - theirs[i]);
      const bool bits_differ = tolerance.bitwise && !same && got.bits(index) != want.bits(index);
      if (bits_differ || !close(ours[i], theirs[i], difference, tolerance, index)) wrong(index);
    }
  }
}

void describe_values(Mismatch& mismatch, DType dtype, std::uint64_t got, std::uint64_t want, bool bitwise) {
  mismatch.got = element_text(dtype, got);
  mismatch.want = element_text(dtype, want);
  if (mismatch.got != mismatch.want) return;
  // Only two NaNs read alike.
  if (bitwise && got != want) {
    mismatch.got += fmt::format(" ({:#x})", got);
    mismatch.want += fmt::format(" ({:#x})", want);
  } else {
    mismatch.want += ", which matches only with allowNaN";
  }
}

HostTensor widened(const HostTensor& nibbles) {
  HostTensor bytes({DType::int8, nibbles.spec.shape});
  for (std::uint64_t i = 0; i < bytes.data.size(); ++i)
    bytes.set_bits(i, static_cast<std::uint64_t>(whole_value(nibbles.spec.dtype, nibbles.bits(i))));
  return bytes;
}

Shape position_of(std::uint64_t index, const Shape& shape) {
  Shape position(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    position[axis] = static_cast<std::int64_t>(index % shape[axis]);
  }
  return position;
}

}  // namespace

double largest_magnitude(const HostTensor& tensor) {
  double largest = 0;
  for (std::uint64_t i = 0, count = tensor.spec.elements(); i < count; ++i) {
    const double value = std::abs(decode(tensor.spec.dtype, tensor.bits(i)));
    if (std::isfinite(value)) largest = std::max(largest, value);
  }
  return largest;
}

double relative_error(const HostTensor& got, const HostTensor& want) {
  double largest = 0;
  for (std::uint64_t i = 0, count = want.spec.elements(); i < count; ++i) {
    const double ours = decode(want.spec.dtype, got.bits(i));
    const double theirs = decode(want.spec.dtype, want.bits(i));
    if (ours == theirs || (std::isnan(ours) && std::isnan(theirs))) continue;
    largest = std::isnan(ours - theirs) ? HUGE_VAL : std::max(largest, std::abs(ours - theirs));
  }
  return largest > 0 ? largest / largest_magnitude(want) : 0;
}

std::string to_string(const Mismatch& mismatch) {
  return fmt::format("{} of {} elements {} wrong; the first is at index {} {}: got {}, want {}",
                     mismatch.wrong, mismatch.compared, mismatch.wrong == 1 ? "is" : "are", mismatch.index,
                     mismatch.position, mismatch.got, mismatch.want);
}

std::optional<Mismatch> compare(const HostTensor& got, const HostTensor& want, const Tolerance& tolerance) {
  if (got.spec != want.spec) fail("got {}, but want {}", to_string(got.spec), to_string(want.spec));
  if (is_four_bit(want.spec.dtype)) return compare(widened(got), widened(want), tolerance);
  if (!tolerance.errors.empty() && tolerance.errors.size() != want.spec.elements())
    fail("got {} errors for {}", tolerance.errors.size(), to_string(want.spec));
  Mismatch mismatch{.compared = want.spec.elements()};
  find_wrong(got, want, tolerance, [&](std::uint64_t index) {
    if (mismatch.wrong++ == 0) mismatch.index = index;
  });
  if (mismatch.wrong == 0) return {};
  mismatch.position = position_of(mismatch.index, want.spec.shape);
  describe_values(mismatch, want.spec.dtype, got.bits(mismatch.index), want.bits(mismatch.index),
                  tolerance.bitwise);
  return mismatch;
}

std::optional<Mismatch> compare_sample(const HostTensor& got, const HostTensor& want,
                                       const Tolerance& tolerance, std::span<const std::uint64_t> indices,
                                       const Shape& whole) {
  if (want.spec.elements() != indices.size())
    fail("got {} for {} indices", to_string(want.spec), indices.size());
  std::optional<Mismatch> mismatch = compare(got, want, tolerance);
  if (mismatch) {
    mismatch->index = indices[mismatch->index];
    mismatch->position = position_of(mismatch->index, whole);
  }
  return mismatch;
}

}  // namespace wgops::cases
