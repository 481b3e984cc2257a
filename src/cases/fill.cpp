#include "cases/fill.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>
#include <mutex>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "reference/convert.hpp"

namespace wgops::cases {
namespace {

/// The SplitMix64 finaliser.
constexpr std::uint64_t mix(std::uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

constexpr std::uint64_t random_bits(std::uint64_t seed, std::uint64_t i) {
  return mix(mix(seed) + (i + 1) * 0x9e3779b97f4a7c15);
}

/// In [0, 1), with the 24 bits of a float32.
double random_unit(std::uint64_t seed, std::uint64_t i) {
  return static_cast<double>(static_cast<std::int32_t>(random_bits(seed, i) >> 40)) * 0x1p-24;
}

/// The sum of eight uniform values: a close bell, in integers, because `log` and `cos` differ between
/// platforms.
double random_normal(std::uint64_t seed, std::uint64_t i) {
  std::int64_t sum = 0;
  for (const std::uint64_t bits : {random_bits(seed, 2 * i), random_bits(seed, 2 * i + 1)}) {
    const std::uint64_t pairs = (bits & 0x0000ffff0000ffff) + (bits >> 16 & 0x0000ffff0000ffff);
    sum += static_cast<std::int64_t>((pairs & 0xffffffff) + (pairs >> 32));
  }
  constexpr std::int64_t kMean = std::int64_t{4} * 65535;
  constexpr double kUnitVariance = 1.224744871391589 / 65536;
  return static_cast<double>(sum - kMean) * kUnitVariance;
}

/// Turns one float in four into a value that arithmetic would alter.
std::uint64_t with_specials(DType dtype, std::uint64_t bits) {
  const std::uint64_t sign = encode(dtype, -0.0);
  const std::uint64_t exponent = encode(dtype, HUGE_VAL);
  switch (mix(bits) % 16) {
    case 0:
      return bits | exponent;
    case 1:
      return (bits & sign) | exponent;
    case 2:
      return bits & sign;
    case 3:
      return bits & ~exponent;
    default:
      return bits;
  }
}

/// Writes a run of elements, for each kind of fill.
struct Run {
  const TensorSpec& spec;
  std::uint64_t first;
  std::span<std::byte> bytes;
  std::size_t size = dtype_size(spec.dtype);
  std::size_t count = bytes.size() / size;

  template <std::size_t Size, class Element>
  void store(Element element) const {
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint64_t bits = element(first + i);
      std::memcpy(&bytes[i * Size], &bits, Size);
    }
  }

  template <class Element>
  void from_bits(Element element) const {
    if (size == 1) return store<1>(element);
    if (size == 2) return store<2>(element);
    if (size == 4) return store<4>(element);
    store<8>(element);
  }

  template <class Element>
  void from_values(Element element) const {
    std::array<double, 256> values;
    for (std::size_t done = 0; done < count; done += values.size()) {
      const std::size_t length = std::min(values.size(), count - done);
      for (std::size_t i = 0; i < length; ++i) values[i] = element(first + done + i);
      reference::encode_run(spec.dtype, {values.data(), length}, &bytes[done * size]);
    }
  }

  /// Integer dtypes take the low bits, as a cast does.
  template <class Element>
  void from_integers(Element element) const {
    if (is_float(spec.dtype))
      return from_values([&](std::uint64_t i) { return static_cast<double>(element(i)); });
    const bool is_bool = spec.dtype == DType::boolean;
    from_bits([&](std::uint64_t i) {
      const std::int64_t value = element(i);
      return static_cast<std::uint64_t>(is_bool ? value != 0 : value);
    });
  }

  void operator()(const fill::Varied& fill) const {
    if (is_float(spec.dtype)) return (*this)(fill::Uniform{fill.seed, 2, true});
    (*this)(fill::Bits{fill.seed});
  }

  void operator()(const fill::Bits& fill) const {
    const bool floats = is_float(spec.dtype);
    const std::uint64_t mask = spec.dtype == DType::boolean ? 1 : ~std::uint64_t{0};
    from_bits([&](std::uint64_t i) {
      const std::uint64_t bits = random_bits(fill.seed, i);
      return floats ? with_specials(spec.dtype, bits) : bits & mask;
    });
  }

  void operator()(const fill::Normal& fill) const {
    from_values([&](std::uint64_t i) { return random_normal(fill.seed, i) * fill.scale; });
  }

  void operator()(const fill::Uniform& fill) const {
    from_values([&](std::uint64_t i) {
      const double unit = random_unit(fill.seed, i);
      return (fill.is_signed ? 2 * unit - 1 : unit) * fill.scale;
    });
  }

  void operator()(const fill::RandomIntegers& fill) const {
    const auto min = static_cast<std::uint64_t>(fill.min);
    const unsigned __int128 range = static_cast<std::uint64_t>(fill.max) - min;
    from_integers([&](std::uint64_t i) {
      return static_cast<std::int64_t>(min +
                                       static_cast<std::uint64_t>(random_bits(fill.seed, i) * range >> 64));
    });
  }

  void operator()(const fill::LinearMod& fill) const {
    from_integers([&](__int128 i) { return static_cast<std::int64_t>(i * fill.step % fill.mod); });
  }

  void operator()(const fill::Linspace& fill) const {
    const std::uint64_t last = std::max<std::uint64_t>(spec.elements(), 2) - 1;
    const double step = (fill.end - fill.start) / static_cast<double>(last);
    from_values(
        [&](std::uint64_t i) { return i == last ? fill.end : fill.start + static_cast<double>(i) * step; });
  }

  void operator()(const fill::Waves& fill) const {
    from_values([&](std::uint64_t index) {
      const auto i = static_cast<double>(index);
      return fill.offset +
             fill.scale * (std::sin((i + 1) * fill.sin_step) + 0.67 * std::cos((i + 3) * fill.cos_step));
    });
  }

  void operator()(const fill::Listed& fill) const {
    const std::vector<std::byte>& list = fill.list->data;
    if (list.empty() || fill.list->spec.dtype != spec.dtype)
      fail("the list has no {} to repeat", dtype_name(spec.dtype));
    std::size_t from = first * size % list.size();
    for (std::size_t done = 0; done < bytes.size(); from = 0) {
      const std::size_t length = std::min(list.size() - from, bytes.size() - done);
      std::memcpy(&bytes[done], &list[from], length);
      done += length;
    }
  }
};

}  // namespace

Fill listed(HostTensor list) { return fill::Listed{std::make_shared<const HostTensor>(std::move(list))}; }

std::int64_t noise_period(std::size_t operand) {
  constexpr std::array<std::int64_t, 4> kPrimes{250007, 240007, 230003, 220009};
  return kPrimes[operand % kPrimes.size()];
}

Fill noise_fill(DType dtype, std::size_t operand) {
  static std::mutex mutex;
  static std::map<std::pair<DType, std::size_t>, Fill> made;
  const std::scoped_lock lock(mutex);
  const std::pair key{dtype, operand};
  if (!made.contains(key))
    made[key] = listed(make_tensor({dtype, {noise_period(operand)}}, fill::Varied{operand + 1}));
  return made[key];
}

void make_elements(const TensorSpec& spec, const Fill& fill, std::uint64_t first,
                   std::span<std::byte> bytes) {
  if (!bytes.empty()) std::visit(Run{spec, first, bytes}, fill);
}

reference::Source make_source(const TensorSpec& spec, const Fill& fill) {
  const auto* given = std::get_if<fill::Listed>(&fill);
  if (given != nullptr && !given->list->data.empty() && given->list->spec.dtype == spec.dtype)
    return reference::Cycle(given->list);
  if (is_four_bit(spec.dtype)) {
    return [bytes = make_source({spec.dtype == DType::int4 ? DType::int8 : DType::uint8, spec.shape}, fill)](
               std::uint64_t index) { return bytes(index) & 15; };
  }
  return [spec, fill, size = dtype_size(spec.dtype)](std::uint64_t index) {
    std::uint64_t bits = 0;
    make_elements(spec, fill, index, std::as_writable_bytes(std::span(&bits, 1)).first(size));
    return bits;
  };
}

HostTensor make_tensor(const TensorSpec& spec, const Fill& fill) {
  if (const auto* given = std::get_if<fill::Listed>(&fill); given != nullptr && given->list->spec == spec)
    return *given->list;
  HostTensor tensor(spec);
  if (is_four_bit(spec.dtype)) {
    const reference::Source source = make_source(spec, fill);
    for (std::uint64_t i = 0; i < spec.elements(); ++i) tensor.set_bits(i, source(i));
  } else {
    make_elements(spec, fill, 0, tensor.data);
  }
  return tensor;
}

}  // namespace wgops::cases
