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
#include "reference/graph.hpp"

namespace wgops::cases {
namespace {

/// The largest finite magnitude: over the whole of a list, and over a spread of elements of any other fill.
double magnitude(const TensorSpec& spec, const Fill& fill) {
  const std::uint64_t elements = spec.elements();
  const auto* given = std::get_if<fill::Listed>(&fill);
  const std::uint64_t count = std::min(elements, given != nullptr ? given->list->spec.elements() : 4096);
  const reference::Source source = make_source(spec, fill);
  double largest = 0;
  for (std::uint64_t i = 0; i < count; ++i) {
    // A prime stride does not fall in step with a periodic fill.
    const std::uint64_t index = given != nullptr || count == elements ? i : i * 2654435761 % elements;
    const double value = std::abs(decode(spec.dtype, source(index)));
    if (std::isfinite(value)) largest = std::max(largest, value);
  }
  return largest;
}

/// |got - want| for two elements that differ. Doubles cannot tell neighbouring 64-bit integers apart.
double distance(DType dtype, std::uint64_t got, std::uint64_t want) {
  if (dtype == DType::int64) {
    const bool less = static_cast<std::int64_t>(got) < static_cast<std::int64_t>(want);
    return static_cast<double>(less ? want - got : got - want);
  }
  return static_cast<double>(std::max(got, want) - std::min(got, want));
}

bool close(double got, double want, double difference, const Tolerance& tolerance) {
  if (std::isnan(got) || std::isnan(want)) return tolerance.allow_nan && std::isnan(got) && std::isnan(want);
  if (std::isinf(got) || std::isinf(want)) return got == want;
  return difference <= tolerance.absolute + tolerance.relative * std::abs(want);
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
      if (bits_differ || !close(ours[i], theirs[i], difference, tolerance)) wrong(index);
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

Shape position_of(std::uint64_t index, const Shape& shape) {
  Shape position(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    position[axis] = static_cast<std::int64_t>(index % shape[axis]);
  }
  return position;
}

}  // namespace

Tolerance tolerance_for(const Case& test, std::size_t output) {
  test.check();
  const Expectation& expected = test.outputs.at(output);
  const DType dtype = test.request.outputs[output].dtype;
  const Tolerance stated{false, expected.tolerance.value_or(0), expected.relative_tolerance.value_or(0),
                         expected.allow_nan};
  if (expected.by_value) return stated;
  const reference::Accuracy accuracy =
      test.network ? reference::accuracy(*test.network, test.request, input_sources(test), output)
                   : reference::accuracy(test.request);
  if (accuracy.moves || (!is_float(dtype) && accuracy.of_inputs == 0 && accuracy.absolute == 0))
    return {.bitwise = true, .allow_nan = expected.allow_nan};
  if (expected.tolerance || expected.relative_tolerance) return stated;
  if (!is_float(dtype)) return {false, std::max(accuracy.absolute, 1.0), accuracy.relative};

  double largest = 0;
  for (std::size_t i = 0; i < test.inputs.size() && accuracy.of_inputs > 0; ++i) {
    largest = std::max(largest, magnitude(test.request.inputs[i], test.inputs[i]));
  }
  // One step of the dtype, for a value that lies near a tie. WGSL may flush float32 subnormals to zero.
  return {false, accuracy.absolute + accuracy.of_inputs * largest + std::max(decode(dtype, 1), 0x1p-124),
          accuracy.relative + reference::last_place(dtype), expected.allow_nan};
}

std::string to_string(const Mismatch& mismatch) {
  return fmt::format("{} of {} elements {} wrong; the first is at index {} {}: got {}, want {}",
                     mismatch.wrong, mismatch.compared, mismatch.wrong == 1 ? "is" : "are", mismatch.index,
                     mismatch.position, mismatch.got, mismatch.want);
}

std::optional<Mismatch> compare(const HostTensor& got, const HostTensor& want, const Tolerance& tolerance) {
  if (got.spec != want.spec) fail("got {}, but want {}", to_string(got.spec), to_string(want.spec));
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
