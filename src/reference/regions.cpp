// The kernels of RoiAlign and NonMaxSuppression.
#include <array>

#include "core/attributes.hpp"
#include "reference/sums.hpp"

namespace wgops::reference {
namespace {

/// Two neighbouring pixels along an axis, and their weights.
using Between = std::array<std::pair<std::int64_t, double>, 2>;

/// Those of a bin's samples along one axis that meet the image. Returns the count of all.
double bin_samples(double start, double size, std::int64_t asked, std::int64_t extent,
                   std::vector<Between>& meeting) {
  const auto length = static_cast<double>(extent);
  const double count = asked > 0 ? static_cast<double>(asked) : std::ceil(static_cast<float>(size));
  const double first = asked > 0 ? 0 : std::max(std::floor((-2 - start) * count / size), 0.0);
  for (std::int64_t i = 0; first + static_cast<double>(i) < count && i < std::max(asked, 2 * extent + 12);
       ++i) {
    const double given = start + (first + static_cast<double>(i) + 0.5) * size / count;
    if (!(given >= -1 && given <= length)) continue;
    const double place = std::clamp(given, 0.0, length - 1);
    const auto low = static_cast<std::int64_t>(place);
    const double far = place - std::floor(place);
    meeting.push_back({{{low, 1 - far}, {std::min(low + 1, extent - 1), far}}});
  }
  return count;
}

Estimator pool_regions(const Request& request, std::span<const Source> inputs, std::size_t /*output*/) {
  return [image = Numbers(request, inputs, 0), regions = Numbers(request, inputs, 1),
          owners = Numbers(request, inputs, 2), in = request.inputs[0].shape, out = request.outputs[0].shape,
          asked = get_int(request.attributes, "samples").value(),
          maximum = get_flag(request.attributes, "maximum")](std::uint64_t index) {
    const auto at = static_cast<std::int64_t>(index);
    const std::int64_t region = at / (out[1] * out[2] * out[3]);
    const auto owner = static_cast<std::int64_t>(owners.whole(region));
    std::array<std::vector<Between>, 2> samples;
    double count = owner >= 0 && owner < in[0] && in[2] * in[3] > 0 ? 1 : 0;
    for (std::int64_t axis = 0; axis < 2 && count > 0; ++axis) {
      const double size = regions[4 * region + 2 + axis] / static_cast<double>(out[3 - axis]);
      const auto bin = static_cast<double>((axis == 0 ? at : at / out[3]) % out[3 - axis]);
      count *=
          bin_samples(regions[4 * region + axis] + bin * size, size, asked, in[3 - axis], samples.at(axis));
    }
    if (!(count > 0)) return Estimate{};
    const std::int64_t plane = (owner * in[1] + at / (out[2] * out[3]) % out[1]) * in[2];
    Sum sum;
    double greatest = count > static_cast<double>(samples[0].size() * samples[1].size()) ? 0 : -HUGE_VAL;
    double largest = 0;
    for (const Between& rows : samples[1]) {
      for (const Between& columns : samples[0]) {
        for (std::size_t corner = 0; corner < 4; ++corner) {
          const auto [y, y_weight] = rows.at(corner / 2);
          const auto [x, x_weight] = columns.at(corner % 2);
          const double pixel = image[(plane + y) * in[3] + x];
          sum.add(pixel * x_weight * y_weight);
          greatest = std::max(greatest, pixel * x_weight * y_weight);
          largest = std::max(largest, std::abs(pixel));
        }
      }
    }
    // A place is rounded a few times, and a step of one pixel changes a sample by twice the largest.
    const double placing = 16 * kRounding * static_cast<double>(in[2] + in[3]) * largest;
    return rounded(DType::float32, maximum ? greatest : sum.value() / count, placing + sum.error() / count);
  };
}

Source suppress(const Request& request, std::span<const Source> inputs) {
  using Corners = std::array<float, 4>;
  const Shape& shape = request.inputs[1].shape;
  const std::int64_t most = request.outputs[0].shape[2];
  const auto kept_of = once_a_row([=, corners = Numbers(request, inputs, 0),
                                   order = Numbers(request, inputs, 1),
                                   overlap = float_attribute(request, "overlap", 0)](std::uint64_t row) {
    const auto list = static_cast<std::int64_t>(row);
    const auto box = [&](std::int64_t number) {
      Corners four{};
      for (std::int64_t i = 0; i < 4; ++i)
        four.at(i) = static_cast<float>(corners[4 * (list / shape[1] * shape[2] + number) + i]);
      return four;
    };
    const auto area = [](const Corners& of) {
      return std::max(of[2] - of[0], 0.0F) * std::max(of[3] - of[1], 0.0F);
    };
    Ints kept;
    for (std::int64_t i = 0; i < shape[2] && std::ssize(kept) < most; ++i) {
      const auto number = static_cast<std::int64_t>(order.whole(list * shape[2] + i));
      const auto hides = [&](std::int64_t better) {
        const Corners a = box(better), b = box(number);
        const float shared =
            area({std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])});
        return shared > 0 && shared / (area(a) + area(b) - shared) > overlap;
      };
      if (number >= 0 && std::ranges::none_of(kept, hides)) kept.push_back(number);
    }
    kept.resize(most, -1);
    return kept;
  });
  return [kept_of, most](std::uint64_t index) {
    return static_cast<std::uint32_t>(kept_of(index / most)[index % most]);
  };
}

}  // namespace

std::vector<Operator> region_operators() {
  const auto cost = [](const Request& request) {
    return Cost{64 * static_cast<double>(request.outputs[0].elements()), 64};
  };
  return {estimating("wgops.PoolRegions", pool_regions, cost), {"wgops.Suppress", {}, suppress}};
}

}  // namespace wgops::reference
