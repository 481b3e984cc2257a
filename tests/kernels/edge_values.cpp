#include "kernels/edge_values.hpp"

#include <cmath>

#include "core/dtype.hpp"

namespace wgops::test {

std::uint64_t edge_bits(DType dtype, Random& random) {
  const double sign = random.one_in(2) ? -1 : 1;
  if (!is_float(dtype)) {
    if (dtype == DType::boolean) return random.between(0, 1);
    if (random.one_in(2)) return encode(dtype, sign * random.pick({0.0, 1.0, 2.0, 3.0, 169.0}));
    return encode(dtype, sign * HUGE_VAL) ^ (random.one_in(3) ? 1 : 0);
  }
  const double largest = decode(dtype, encode(dtype, HUGE_VAL) - 1);
  const double least = dtype == DType::float16 ? 0x1p-24 : 0x1p-126;
  return encode(dtype, sign * random.pick({0.0, 0.0, 1.0, 2.0, 0.5, 127.5, 0x1.8p23, largest, least, HUGE_VAL,
                                           std::nan("")}));
}

cases::Fill edge_fill(DType dtype, Random& random) {
  HostTensor list =
      cases::make_tensor({dtype, {random.pick<std::int64_t>({41, 43, 47, 53, 59})}},
                         cases::fill::Varied{static_cast<std::uint64_t>(random.between(0, 999))});
  for (std::uint64_t i = 0; i < list.spec.elements(); i += random.between(1, 2))
    list.set_bits(i, edge_bits(dtype, random));
  return cases::listed(std::move(list));
}

}  // namespace wgops::test
