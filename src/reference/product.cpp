// MatMul, Gemm and MatMulNBits.
#include <array>

#include "core/attributes.hpp"
#include "reference/index_map.hpp"
#include "reference/sums.hpp"

namespace wgops::reference {
namespace {

/// The row of one matrix or the column of the other.
struct Line {
  std::int64_t first;
  std::int64_t stride;
};

struct Factors {
  Numbers a;
  Numbers b;
  std::int64_t depth;

  Sum real(Line row, Line column) const {
    Sum sum;
    for (std::int64_t k = 0; k < depth; ++k)
      sum.add(a[row.first + k * row.stride] * b[column.first + k * column.stride]);
    return sum;
  }

  std::uint64_t whole(Line row, Line column) const {
    std::uint64_t sum = 0;
    for (std::int64_t k = 0; k < depth; ++k) {
      sum += static_cast<std::uint64_t>(a.whole(row.first + k * row.stride)) *
             static_cast<std::uint64_t>(b.whole(column.first + k * column.stride));
    }
    return sum;
  }
};

std::int64_t depth_of(const Request& request) {
  const Shape& a = request.inputs[0].shape;
  return get_flag(request.attributes, "transA") ? a.front() : a.back();
}

Shape batch_of(const Shape& shape, std::int64_t matrix_axes) {
  return {shape.begin(), shape.end() - std::min<std::int64_t>(matrix_axes, std::ssize(shape))};
}

Estimator matmul(const Request& request, std::span<const Source> inputs, std::size_t /*output*/) {
  const Shape& a = request.inputs[0].shape;
  const Shape& b = request.inputs[1].shape;
  const Shape batch = batch_of(request.outputs[0].shape, (a.size() > 1 ? 1 : 0) + (b.size() > 1 ? 1 : 0));
  return [factors = Factors{{request, inputs, 0}, {request, inputs, 1}, depth_of(request)},
          a_batch = broadcast_map(batch_of(a, 2), batch), b_batch = broadcast_map(batch_of(b, 2), batch),
          m = a.size() > 1 ? a[a.size() - 2] : 1, n = b.size() > 1 ? b.back() : 1,
          dtype = request.outputs[0].dtype](std::uint64_t index) {
    const auto at = static_cast<std::int64_t>(index);
    const Line row{(a_batch.index(at / n / m) * m + at / n % m) * factors.depth, 1};
    const Line column{b_batch.index(at / n / m) * factors.depth * n + at % n, n};
    if (!is_float(dtype)) return wrapped(dtype, factors.whole(row, column));
    const Sum sum = factors.real(row, column);
    return rounded(dtype, sum.value(), sum.error());
  };
}

Estimator gemm(const Request& request, std::span<const Source> inputs, std::size_t /*output*/) {
  const Shape& shape = request.outputs[0].shape;
  return [factors = Factors{{request, inputs, 0}, {request, inputs, 1}, depth_of(request)},
          c = Numbers(request, inputs, 2),
          c_map = broadcast_map(ops::is_given(request, 2) ? request.inputs[2].shape : Shape{}, shape),
          alpha = float_attribute(request, "alpha", 1), beta = float_attribute(request, "beta", 1),
          turn_a = get_flag(request.attributes, "transA"), turn_b = get_flag(request.attributes, "transB"),
          m = shape[0], n = shape[1], dtype = request.outputs[0].dtype](std::uint64_t index) {
    const auto at = static_cast<std::int64_t>(index);
    const Line row = turn_a ? Line{at / n, m} : Line{at / n * factors.depth, 1};
    const Line column = turn_b ? Line{at % n * factors.depth, 1} : Line{at % n, n};
    if (!is_float(dtype) && alpha == std::trunc(alpha) && beta == std::trunc(beta)) {
      return wrapped(
          dtype, encode(DType::int64, alpha) * factors.whole(row, column) +
                     encode(DType::int64, beta) * static_cast<std::uint64_t>(c.whole(c_map.index(index))));
    }
    const Sum sum = factors.real(row, column);
    // With a beta of 0, C is not read, as in BLAS.
    const double addend = beta != 0 ? beta * c[c_map.index(index)] : 0;
    return rounded(
        dtype, alpha * sum.value() + addend,
        std::abs(alpha) * sum.error() + kRounding * (2 + std::sqrt(factors.depth)) * std::abs(addend));
  };
}

/// What is lost where a run of 256 terms is summed in float16, the even ones apart from the odd ones.
class HalfRuns {
 public:
  void add(std::int64_t position, double term) {
    if (position % 256 == 0) partial_ = {};
    double& partial = partial_.at(position % 2);
    partial += term;
    peak_ = std::max(position % 256 == 0 ? 0 : peak_, std::abs(partial));
    // A run that a split cuts starts from another zero, and so may reach twice as far.
    squares_ += term * term + 4 * peak_ * peak_;
  }

  /// Each rounding errs evenly within 2^-11 of its result, so that is five standard deviations.
  double error() const { return 3 * 0x1p-11 * std::sqrt(squares_); }

 private:
  std::array<double, 2> partial_{};
  double peak_ = 0;
  double squares_ = 0;
};

Estimator matmul_nbits(const Request& request, std::span<const Source> inputs, std::size_t /*output*/) {
  const std::int64_t bits = get_int(request.attributes, "bits").value_or(4);
  const std::int64_t block = get_int(request.attributes, "block_size").value();
  const std::int64_t depth = depth_of(request);
  const std::int64_t blocks = (depth + block - 1) / block;
  const bool packed = ops::is_given(request, 3) && request.inputs[3].dtype == DType::uint8;
  const bool halves =
      get_int(request.attributes, "accuracy_level") >= 2 && request.inputs[0].dtype == DType::float16;
  return [=, a = Numbers(request, inputs, 0), scales = Numbers(request, inputs, 2),
          zeros = Numbers(request, inputs, 3), groups = Numbers(request, inputs, 4),
          bias = Numbers(request, inputs, 5), n = request.outputs[0].shape.back(),
          dtype = request.outputs[0].dtype](std::uint64_t index) {
    const auto field = [&](std::size_t input, std::int64_t first_byte, std::int64_t number) {
      return static_cast<double>(inputs[input](first_byte + number * bits / 8) >> (number * bits % 8) &
                                 ((1U << bits) - 1));
    };
    const auto at = static_cast<std::int64_t>(index);
    const std::int64_t column = at % n;
    Sum sum;
    HalfRuns runs;
    for (std::int64_t k = 0; k < depth; ++k) {
      const auto group = groups.given() ? static_cast<std::int64_t>(groups.whole(k)) : k / block;
      if (group < 0 || group >= blocks) continue;
      double zero = zeros.given() && !packed ? zeros[column * blocks + group] : 1 << (bits - 1);
      if (packed) zero = field(3, column * ((blocks * bits + 7) / 8), group);
      const double term = a[at / n * depth + k] * (field(1, column * blocks * block * bits / 8, k) - zero) *
                          scales[column * blocks + group];
      sum.add(term);
      if (halves) runs.add(k, term);
    }
    return rounded(dtype, sum.value() + bias[column],
                   sum.error() + runs.error() + 2 * kRounding * std::abs(bias[column]));
  };
}

Cost product_cost(const Request& request) {
  const auto depth = static_cast<double>(depth_of(request));
  return {depth * static_cast<double>(request.outputs[0].elements()), depth};
}

}  // namespace

std::vector<Operator> product_operators() {
  return {estimating("ai.onnx.MatMul", matmul, product_cost), estimating("ai.onnx.Gemm", gemm, product_cost),
          estimating("com.microsoft.MatMulNBits", matmul_nbits, product_cost)};
}

}  // namespace wgops::reference
