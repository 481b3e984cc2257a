// Convolutions and pools: each element comes from a window of the input's spatial axes.
#include <algorithm>
#include <array>

#include "core/attributes.hpp"
#include "reference/sums.hpp"

namespace wgops::reference {
namespace {

/// A place in the window, as flat indices into one plane of the input and of the weights.
struct WindowTap {
  std::int64_t input = 0;
  std::int64_t weight = 0;
};

class Window {
 public:
  /// A `transposed` window gives the input elements whose own windows cover the output element.
  Window(const Request& request, bool transposed) : transposed_(transposed) {
    const Shape& x = request.inputs[0].shape;
    const std::size_t rank = x.size() - 2;
    const auto list = [&](std::string_view name, std::size_t count, std::int64_t usual) {
      const Ints given = get_ints(request.attributes, name).value_or(Ints{});
      return given.empty() ? Ints(count, usual) : given;
    };
    const Ints kernel = request.inputs.size() > 1
                            ? Ints(request.inputs[1].shape.begin() + 2, request.inputs[1].shape.end())
                            : list("kernel_shape", rank, 1);
    const Ints pads = list("pads", 2 * rank, 0);
    const Ints strides = list("strides", rank, 1);
    const Ints dilations = list("dilations", rank, 1);
    const Ints output_padding = list("output_padding", rank, 0);
    constexpr std::array<std::string_view, 4> kModes{"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"};
    const std::string_view mode = kModes[get_word(request.attributes, "auto_pad", kModes)];
    for (std::size_t i = 0; i < rank; ++i) {
      Axis axis{x[i + 2], request.outputs[0].shape[i + 2], kernel[i], strides[i], dilations[i]};
      if (mode.starts_with("SAME") || !list("output_shape", 0, 0).empty()) {
        const std::int64_t reach = (axis.kernel - 1) * axis.dilation + 1;
        const std::int64_t total = std::max<std::int64_t>(
            transposed ? (axis.in - 1) * axis.stride + output_padding[i] + reach - axis.out
                       : (axis.out - 1) * axis.stride + reach - axis.in,
            0);
        axis.before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
        axis.after = total - axis.before;
      } else if (mode == "NOTSET") {
        axis.before = pads[i];
        axis.after = pads[rank + i];
      }
      axes_.push_back(axis);
      input_plane *= axis.in;
      output_plane *= axis.out;
      weight_plane *= axis.kernel;
    }
  }

  /// Those inside the input, in row-major order of the kernel, for a flat index into an output plane.
  std::vector<WindowTap> taps(std::int64_t place) const {
    std::vector<WindowTap> all{{}};
    std::int64_t inner = output_plane;
    for (const Axis& axis : axes_) {
      inner /= axis.out;
      const std::int64_t out = place / inner % axis.out;
      std::vector<WindowTap> longer;
      longer.reserve(all.size() * axis.kernel);
      for (const WindowTap& tap : all) {
        for (std::int64_t k = 0; k < axis.kernel; ++k) {
          const std::int64_t spread = out + axis.before - k * axis.dilation;
          if (transposed_ && spread % axis.stride != 0) continue;
          const std::int64_t in = transposed_ ? spread / axis.stride : axis.position(out, k);
          if (in >= 0 && in < axis.in)
            longer.push_back({tap.input * axis.in + in, tap.weight * axis.kernel + k});
        }
      }
      all = std::move(longer);
    }
    return all;
  }

  /// How many places of the window lie in the input or its pads. With ceil_mode some lie beyond both.
  std::int64_t padded_count(std::int64_t place) const {
    std::int64_t count = 1;
    for (std::size_t i = axes_.size(); i-- > 0; place /= axes_[i].out) {
      const Axis& axis = axes_[i];
      std::int64_t inside = 0;
      while (inside < axis.kernel && axis.position(place % axis.out, inside) < axis.in + axis.after) ++inside;
      count *= inside;
    }
    return count;
  }

  /// An index into an input plane, with the first axis changing fastest instead.
  std::int64_t column_major(std::int64_t index) const {
    std::int64_t turned = 0;
    for (std::size_t i = axes_.size(); i-- > 0; index /= axes_[i].in)
      turned = turned * axes_[i].in + index % axes_[i].in;
    return turned;
  }

  std::int64_t input_plane = 1;
  std::int64_t output_plane = 1;
  std::int64_t weight_plane = 1;

 private:
  struct Axis {
    std::int64_t in, out, kernel, stride, dilation;
    std::int64_t before = 0;
    std::int64_t after = 0;

    std::int64_t position(std::int64_t at, std::int64_t k) const {
      return at * stride - before + k * dilation;
    }
  };

  std::vector<Axis> axes_;
  bool transposed_;
};

std::int64_t groups_of(const Request& request) { return get_int(request.attributes, "group").value_or(1); }

template <bool Transposed>
Estimator convolution(const Request& request, std::span<const Source> inputs, std::size_t /*output*/) {
  const std::int64_t groups = groups_of(request);
  return
      [window = Window(request, Transposed), x = Numbers(request, inputs, 0), w = Numbers(request, inputs, 1),
       bias = Numbers(request, inputs, 2), groups, depth = request.inputs[0].shape[1] / groups,
       width = request.outputs[0].shape[1] / groups, dtype = request.outputs[0].dtype](std::uint64_t index) {
        const auto at = static_cast<std::int64_t>(index);
        const std::int64_t plane = at / window.output_plane;
        const std::int64_t feature = plane % (groups * width);
        const std::vector<WindowTap> taps = window.taps(at % window.output_plane);
        Sum sum;
        sum.add(bias[feature]);
        for (std::int64_t c = 0; c < depth; ++c) {
          const std::int64_t x_first = (plane / width * depth + c) * window.input_plane;
          const std::int64_t filter =
              Transposed ? (feature / width * depth + c) * width + feature % width : feature * depth + c;
          for (const WindowTap& tap : taps)
            sum.add(x[x_first + tap.input] * w[filter * window.weight_plane + tap.weight]);
        }
        return rounded(dtype, sum.value(), sum.error());
      };
}

/// One window of a pool.
struct Pooled {
  const Numbers& x;
  const Window& window;
  std::int64_t first;  ///< of its input plane
  std::int64_t place;
  DType dtype;
  std::vector<WindowTap> taps = window.taps(place);
};

using PoolFunction = std::function<Estimate(const Pooled&)>;

/// The first of equal elements wins, and a NaN beats every number.
PoolFunction max_pool(const Request& request, std::size_t output) {
  return [output, turned = get_flag(request.attributes, "storage_order")](const Pooled& pool) {
    std::int64_t best = -1;
    double largest = -HUGE_VAL;
    for (const WindowTap& tap : pool.taps) {
      const double value = pool.x[pool.first + tap.input];
      if (best >= 0 && (std::isnan(largest) || value <= largest)) continue;
      best = tap.input;
      largest = value;
    }
    if (output == 0) return rounded(pool.dtype, largest, 0);
    return wrapped(pool.dtype, best < 0 ? -1 : pool.first + (turned ? pool.window.column_major(best) : best));
  };
}

PoolFunction average_pool(const Request& request, std::size_t /*output*/) {
  return [with_pads = get_flag(request.attributes, "count_include_pad")](const Pooled& pool) {
    Sum sum;
    for (const WindowTap& tap : pool.taps) sum.add(pool.x[pool.first + tap.input]);
    const auto count =
        static_cast<double>(with_pads ? pool.window.padded_count(pool.place) : std::ssize(pool.taps));
    return rounded(pool.dtype, sum.value() / count,
                   (sum.error() + 6 * kRounding * std::abs(sum.value())) / count);
  };
}

PoolFunction lp_pool(const Request& request, std::size_t /*output*/) {
  return [p = get_float(request.attributes, "p").value_or(2)](const Pooled& pool) {
    Sum sum;
    for (const WindowTap& tap : pool.taps) sum.add(std::pow(std::abs(pool.x[pool.first + tap.input]), p));
    return root_of_powers(pool.dtype, sum, p);
  };
}

/// Finding a tap costs about as much as this many terms.
constexpr double kTapCost = 4;

Cost window_cost(const Request& request) {
  const double depth = request.inputs.size() > 1 ? static_cast<double>(request.inputs[0].shape[1]) /
                                                       static_cast<double>(groups_of(request))
                                                 : 1;
  const double terms =
      (depth + kTapCost) * static_cast<double>(Window(request, false).weight_plane) + 8 * kTapCost;
  return {terms * static_cast<double>(request.outputs[0].elements()), terms};
}

Operator pooling(std::string_view id, PoolFunction (*function_for)(const Request&, std::size_t)) {
  return estimating(
      id,
      [=](const Request& request, std::span<const Source> inputs, std::size_t output) -> Estimator {
        return [x = Numbers(request, inputs, 0), window = Window(request, false),
                function = function_for(request, output),
                dtype = request.outputs[output].dtype](std::uint64_t index) {
          const auto at = static_cast<std::int64_t>(index);
          return function(
              {x, window, at / window.output_plane * window.input_plane, at % window.output_plane, dtype});
        };
      },
      window_cost);
}

}  // namespace

std::vector<Operator> window_operators() {
  // A double holds these sums exactly.
  const auto whole = [](const Request& request, std::span<const Source> inputs,
                        std::size_t output) -> Estimator {
    Request wide = request;
    wide.outputs[0].dtype = DType::int64;
    return [sums = convolution<false>(wide, inputs, output)](std::uint64_t index) {
      return wrapped(DType::int32, sums(index).bits);
    };
  };
  return {estimating("wgops.WholeConv", whole, window_cost),
          estimating("ai.onnx.Conv", convolution<false>, window_cost),
          estimating("ai.onnx.ConvTranspose", convolution<true>, window_cost),
          pooling("ai.onnx.MaxPool", max_pool),
          pooling("ai.onnx.AveragePool", average_pool),
          pooling("ai.onnx.LpPool", lp_pool)};
}

}  // namespace wgops::reference
