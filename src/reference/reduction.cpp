// The Reduce operators, ArgMax, ArgMin, the global pools and CumSum. Sums and products of integers wrap,
// those of a mean at 64 bits.
#include "core/attributes.hpp"
#include "core/shape.hpp"
#include "reference/sums.hpp"

namespace wgops::reference {
namespace {

/// One row of a reduction.
struct Row {
  const Numbers& x;
  const Rows& rows;
  std::uint64_t number;
  DType dtype;

  template <class Term>
  Sum sum(const Term& term) const {
    Sum all;
    rows.for_each_in(number, [&](std::int64_t i) { all.add(term(x[i])); });
    return all;
  }

  template <class Term>
  Estimate total(const Term& term) const {
    if (is_float(dtype)) {
      const Sum all = sum(term);
      return rounded(dtype, all.value(), all.error());
    }
    std::uint64_t all = 0;
    rows.for_each_in(number, [&](std::int64_t i) { all += static_cast<std::uint64_t>(term(x.whole(i))); });
    return wrapped(dtype, all);
  }

  /// The position in the row and the index of its largest or least element. A NaN beats every number.
  std::pair<std::int64_t, std::int64_t> extreme(bool largest, bool last) const {
    const auto beats = [&, floats = is_float(dtype)](std::int64_t a, std::int64_t b) {
      if (!floats) return largest ? x.whole(a) > x.whole(b) : x.whole(a) < x.whole(b);
      return !std::isnan(x[b]) && (std::isnan(x[a]) || (largest ? x[a] > x[b] : x[a] < x[b]));
    };
    std::pair<std::int64_t, std::int64_t> best{0, -1};
    std::int64_t position = 0;
    rows.for_each_in(number, [&](std::int64_t i) {
      if (best.second < 0 || (last ? !beats(best.second, i) : beats(i, best.second))) best = {position, i};
      ++position;
    });
    return best;
  }
};

constexpr auto kItself = [](auto x) { return x; };
constexpr auto kMagnitude = [](auto x) { return x < 0 ? -x : x; };

struct Square {
  double operator()(double x) const { return x * x; }
  unsigned __int128 operator()(__int128 x) const {
    return static_cast<unsigned __int128>(x) * static_cast<unsigned __int128>(x);
  }
};

Estimate row_mean(const Row& row) {
  const std::int64_t count = row.rows.along.count();
  if (!is_float(row.dtype)) {
    const DType wide = is_signed_integer(row.dtype) ? DType::int64 : DType::uint64;
    const std::uint64_t sum = Row{row.x, row.rows, row.number, wide}.total(kItself).bits;
    return wrapped(row.dtype, count == 0 ? 0 : whole_value(wide, sum) / count);
  }
  const Sum sum = row.sum(kItself);
  const double mean = sum.value() / static_cast<double>(count);
  return rounded(row.dtype, mean, sum.error() / static_cast<double>(count) + 6 * kRounding * std::abs(mean));
}

Estimate row_product(const Row& row) {
  if (!is_float(row.dtype)) {
    std::uint64_t product = 1;
    row.rows.for_each_in(row.number,
                         [&](std::int64_t i) { product *= static_cast<std::uint64_t>(row.x.whole(i)); });
    return wrapped(row.dtype, product);
  }
  double product = 1;
  row.rows.for_each_in(row.number, [&](std::int64_t i) { product *= row.x[i]; });
  return rounded(row.dtype, product,
                 kRounding * (4 + 4 * std::sqrt(row.rows.along.count())) * std::abs(product));
}

Estimate row_extreme(const Row& row, bool largest) {
  const std::int64_t index = row.extreme(largest, false).second;
  if (index >= 0)
    return is_float(row.dtype) ? rounded(row.dtype, row.x[index], 0) : wrapped(row.dtype, row.x.whole(index));
  if (row.dtype == DType::boolean) return {largest ? 0U : 1U};
  return {encode(row.dtype, largest ? -HUGE_VAL : HUGE_VAL)};
}

Estimate row_norm(const Row& row, double p) {
  return root_of_powers(row.dtype,
                        row.sum([p](double x) { return p == 2 ? x * x : std::pow(std::abs(x), p); }), p);
}

Estimate row_log_sum(const Row& row) {
  const Sum sum = row.sum(kItself);
  const double logarithm = std::log(sum.value());
  return rounded(row.dtype, logarithm, 2 * sum.error() / std::abs(sum.value()) + logarithm_error(logarithm));
}

Estimate row_log_sum_exp(const Row& row) {
  const auto [largest, sum, error] = exponentials(row.x, row.rows, row.number);
  if (std::isinf(largest)) return rounded(row.dtype, largest, 0);
  return rounded(row.dtype, largest + std::log(sum),
                 error + logarithm_error(std::log(sum)) + 2 * kRounding * std::abs(largest));
}

Rows rows_of_axes(const Request& request) {
  const Shape& shape = request.inputs[0].shape;
  const Ints axes = get_ints(request.attributes, "axes").value_or(Ints{});
  std::vector<bool> reduced(shape.size(),
                            axes.empty() && !get_flag(request.attributes, "noop_with_empty_axes"));
  for (const std::int64_t axis : axes) reduced[axis < 0 ? axis + std::ssize(shape) : axis] = true;
  return {shape, reduced};
}

Rows rows_of_axis(const Request& request) {
  const std::size_t axis = axis_attribute(request, 0);
  return rows_along(request.inputs[0].shape, axis, axis + 1);
}

Rows rows_of_planes(const Request& request) {
  return rows_along(request.inputs[0].shape, 2, request.inputs[0].shape.size());
}

using RowFunction = std::function<Estimate(const Row&)>;

Operator reducing(std::string_view id, Rows (*rows_of)(const Request&),
                  const std::function<RowFunction(const Request&)>& function_for, double term_cost = 1) {
  return estimating(
      id,
      [=](const Request& request, std::span<const Source> inputs, std::size_t /*output*/) -> Estimator {
        return [x = Numbers(request, inputs, 0), rows = rows_of(request), dtype = request.inputs[0].dtype,
                function = function_for(request)](std::uint64_t index) {
          return function({x, rows, index, dtype});
        };
      },
      [=](const Request& request) {
        return Cost{term_cost * static_cast<double>(request.inputs[0].elements()),
                    term_cost * static_cast<double>(rows_of(request).along.count())};
      });
}

Operator reduce(std::string_view id, Estimate (*function)(const Row&), double term_cost = 1,
                Rows (*rows_of)(const Request&) = rows_of_axes) {
  return reducing(id, rows_of, [function](const Request&) { return function; }, term_cost);
}

Operator position_of_extreme(std::string_view id, bool largest) {
  return reducing(id, rows_of_axis, [largest](const Request& request) {
    return [largest, last = get_flag(request.attributes, "select_last_index")](const Row& row) {
      return wrapped(DType::int64, row.extreme(largest, last).first);
    };
  });
}

RowFunction global_norm(const Request& request) {
  return [p = get_float(request.attributes, "p").value_or(2)](const Row& row) { return row_norm(row, p); };
}

std::vector<Estimate> running_sums(const Row& row, std::int64_t stride, bool exclusive, bool reverse) {
  const std::int64_t count = row.rows.along.count();
  const std::int64_t first = row.rows.kept.offset(row.number);
  std::vector<Estimate> sums(count);
  Sum real;
  __int128 whole = 0;
  const auto so_far = [&] {
    return is_float(row.dtype) ? rounded(row.dtype, real.value(), real.error()) : wrapped(row.dtype, whole);
  };
  for (std::int64_t step = 0; step < count; ++step) {
    const std::int64_t i = reverse ? count - 1 - step : step;
    if (exclusive) sums[i] = so_far();
    real.add(row.x[first + i * stride]);
    if (!is_float(row.dtype)) whole += row.x.whole(first + i * stride);
    if (!exclusive) sums[i] = so_far();
  }
  return sums;
}

std::vector<Estimate> running_products(const Row& row, std::int64_t stride, bool exclusive, bool reverse) {
  const std::int64_t count = row.rows.along.count();
  const std::int64_t first = row.rows.kept.offset(row.number);
  std::vector<Estimate> products(count);
  double real = 1;
  std::uint64_t whole = 1;
  for (std::int64_t step = 0; step < count; ++step) {
    const std::int64_t i = reverse ? count - 1 - step : step;
    const auto so_far = [&] {
      return is_float(row.dtype)
                 ? rounded(row.dtype, real, kRounding * static_cast<double>(step + 2) * std::abs(real))
                 : wrapped(row.dtype, whole);
    };
    if (exclusive) products[i] = so_far();
    real *= row.x[first + i * stride];
    if (!is_float(row.dtype)) whole *= static_cast<std::uint64_t>(row.x.whole(first + i * stride));
    if (!exclusive) products[i] = so_far();
  }
  return products;
}

template <auto kRunning>
Estimator cumulative(const Request& request, std::span<const Source> inputs, std::size_t /*output*/) {
  const Rows rows = rows_of_axis(request);
  const auto sums_of = once_a_row([rows, x = Numbers(request, inputs, 0), dtype = request.inputs[0].dtype,
                                   exclusive = get_flag(request.attributes, "exclusive"),
                                   reverse = get_flag(request.attributes, "reverse")](std::uint64_t row) {
    return kRunning({x, rows, row, dtype}, rows.along.offset(rows.along.count() > 1 ? 1 : 0), exclusive,
                    reverse);
  });
  return [rows, sums_of](std::uint64_t index) {
    return sums_of(rows.kept.number(index))[rows.along.number(index)];
  };
}

Cost cumulative_cost(const Request& request) {
  constexpr double kStep = 8;
  const Axes along = rows_of_axis(request).along;
  return {kStep * static_cast<double>(request.inputs[0].elements()),
          kStep * static_cast<double>(along.count()), static_cast<double>(along.run())};
}

}  // namespace

std::vector<Operator> reduction_operators() {
  const auto largest = [](const Row& row) { return row_extreme(row, true); };
  return {
      reduce("ai.onnx.ReduceSum", [](const Row& row) { return row.total(kItself); }),
      reduce("ai.onnx.ReduceL1", [](const Row& row) { return row.total(kMagnitude); }),
      reduce("ai.onnx.ReduceSumSquare", [](const Row& row) { return row.total(Square{}); }),
      reduce("ai.onnx.ReduceL2", [](const Row& row) { return row_norm(row, 2); }),
      reduce("ai.onnx.ReduceMean", row_mean),
      reduce("ai.onnx.ReduceProd", row_product),
      reduce("ai.onnx.ReduceMax", largest),
      reduce("ai.onnx.ReduceMin", [](const Row& row) { return row_extreme(row, false); }),
      reduce("ai.onnx.ReduceLogSum", row_log_sum),
      reduce("ai.onnx.ReduceLogSumExp", row_log_sum_exp, kExponentialCost),
      position_of_extreme("ai.onnx.ArgMax", true),
      position_of_extreme("ai.onnx.ArgMin", false),
      reduce("ai.onnx.GlobalAveragePool", row_mean, 1, rows_of_planes),
      reduce("ai.onnx.GlobalMaxPool", largest, 1, rows_of_planes),
      reducing("ai.onnx.GlobalLpPool", rows_of_planes, global_norm),
      estimating("ai.onnx.CumSum", cumulative<running_sums>, cumulative_cost),
      estimating("ai.onnx.CumProd", cumulative<running_products>, cumulative_cost),
  };
}

}  // namespace wgops::reference
