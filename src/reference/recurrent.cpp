// The steps of the recurrent operators. Their errors grow from step to step, and so are found by trial.
#include <random>

#include "core/recurrence_spec.hpp"
#include "reference/sums.hpp"

namespace wgops::reference {
namespace {

/// Gives each sum as it is, or else moved up or down by its whole error.
class Trial {
 public:
  explicit Trial(std::uint64_t seed) : moves_(seed > 0), signs_(seed) {}

  double operator()(const Sum& sum) { return moved(sum.value(), sum.error()); }
  double operator()(double value) { return moved(value, 16 * kRounding * std::max(std::abs(value), 0.25)); }

 private:
  double moved(double value, double error) {
    return !moves_ ? value : signs_() % 2 == 0 ? value + error : value - error;
  }

  bool moves_;
  std::mt19937_64 signs_;
};

Estimator by_trial(const std::function<std::vector<double>(Trial)>& compute) {
  const auto exact = std::make_shared<const std::vector<double>>(compute(Trial(0)));
  double error = 0;
  for (const std::uint64_t seed : {1, 2, 3}) {
    const std::vector<double> moved = compute(Trial(seed));
    for (std::size_t i = 0; i < moved.size(); ++i)
      error = std::fmax(error, 2 * std::abs(moved[i] - (*exact)[i]));
  }
  return [exact, error](std::uint64_t index) { return rounded(DType::float32, (*exact)[index], error); };
}

double activate(const RecurrenceSpec& spec, std::int64_t position, double x) {
  const std::string_view name = kRecurrentActivations.at(spec.activations[position]).name;
  const double alpha = static_cast<float>(spec.alphas[position]);
  const double beta = static_cast<float>(spec.betas[position]);
  if (name == "Sigmoid") return 1 / (1 + std::exp(-x));
  if (name == "Tanh") return std::tanh(x);
  if (name == "Softsign") return x / (1 + std::abs(x));
  if (name == "Softplus") return x > 40 ? x : std::log1p(std::exp(x));
  if (name == "Affine") return alpha * x + beta;
  if (name == "ThresholdedRelu") return x > alpha ? x : 0;
  if (name == "ScaledTanh") return alpha * std::tanh(beta * x);
  if (name == "HardSigmoid") return std::clamp(alpha * x + beta, 0.0, 1.0);
  return x >= 0 ? x : name == "Elu" ? alpha * std::expm1(x) : alpha * x;
}

/// One direction of one sequence.
struct Cells {
  const RecurrenceSpec& spec;
  Numbers gates, weights, extras;
  std::int64_t directions, hidden, gate_count;
  std::int64_t direction = 0;
  std::vector<double> state = {}, cell = {};

  /// `first` is where the step's gates begin.
  void step(std::int64_t first, Trial& trial) {
    const auto extra = [&](std::int64_t number, std::int64_t unit) {
      return extras[(direction * 3 + number) * hidden + unit];
    };
    const auto product = [&](std::int64_t gate, std::int64_t unit, const std::vector<double>& of,
                             double start) {
      Sum sum;
      sum.add(start);
      for (std::int64_t k = 0; k < hidden; ++k)
        sum.add(weights[((direction * gate_count + gate) * hidden + unit) * hidden + k] * of[k]);
      return trial(sum);
    };
    const auto apply = [&](std::int64_t function, double x) {
      return trial(activate(spec, direction * std::ssize(spec.activations) / directions + function, x));
    };
    const auto gated = [&](std::int64_t function, std::int64_t gate, std::int64_t unit, double rest) {
      return apply(function,
                   std::clamp(trial(gates[first + gate * hidden + unit] + rest), -spec.clip, spec.clip));
    };
    std::vector<double> next(hidden), resets(hidden), reset_state(hidden);
    for (std::int64_t unit = 0; unit < hidden && gate_count == 3; ++unit) {
      resets[unit] = gated(0, 1, unit, product(1, unit, state, extra(1, unit)));
      reset_state[unit] = resets[unit] * state[unit];
    }
    for (std::int64_t unit = 0; unit < hidden; ++unit) {
      if (gate_count == 1) {
        next[unit] = gated(0, 0, unit, product(0, unit, state, 0));
      } else if (gate_count == 3) {
        const double update = gated(0, 0, unit, product(0, unit, state, extra(0, unit)));
        const double recurrent = spec.other_form ? resets[unit] * product(2, unit, state, extra(2, unit))
                                                 : product(2, unit, reset_state, extra(2, unit));
        next[unit] = (1 - update) * gated(1, 2, unit, recurrent) + update * state[unit];
      } else {
        const auto peeping = [&](std::int64_t gate) {
          return gated(0, gate, unit, product(gate, unit, state, extra(gate, unit) * cell[unit]));
        };
        const double admit = peeping(0);
        cell[unit] = trial((spec.other_form ? 1 - admit : peeping(2)) * cell[unit] +
                           admit * gated(1, 3, unit, product(3, unit, state, 0)));
        next[unit] = peeping(1) * apply(2, cell[unit]);
      }
    }
    state = next;
  }
};

Estimator recurrence(const Request& request, std::span<const Source> inputs, std::size_t /*output*/) {
  const RecurrenceSpec spec(request.attributes);
  const Shape& shape = request.inputs[0].shape;
  const std::int64_t steps = shape[0], batch = shape[1], directions = shape[2],
                     hidden = request.inputs[1].shape[2];
  const std::int64_t plane = directions * batch * hidden;
  const Numbers lengths(request, inputs, 3), initial(request, inputs, 4);
  return by_trial([&](Trial trial) {
    std::vector<double> planes(request.outputs[0].elements());
    Cells cells{spec,   {request, inputs, 0}, {request, inputs, 1}, {request, inputs, 2}, directions,
                hidden, shape[3] / hidden};
    for (std::int64_t row = 0; row < directions * batch; ++row) {
      const auto store = [&](std::int64_t number, const std::vector<double>& values) {
        std::ranges::copy(values, planes.begin() + number * plane + row * hidden);
      };
      cells.direction = row / batch;
      cells.state = cells.cell = std::vector<double>(hidden);
      for (std::int64_t unit = 0; unit < hidden; ++unit) {
        cells.cell[unit] = initial[row * hidden + unit];
        cells.state[unit] = initial[plane + row * hidden + unit];
      }
      const auto length =
          static_cast<std::int64_t>(std::clamp<__int128>(lengths.whole(row % batch), 0, steps));
      for (std::int64_t step = 0; step < length; ++step) {
        const std::int64_t time =
            spec.reverse && cells.direction == directions - 1 ? length - 1 - step : step;
        cells.step(((time * batch + row % batch) * directions + cells.direction) * shape[3], trial);
        store(time, cells.state);
      }
      store(steps, cells.cell);
      store(steps + 1 + steps % 2, cells.state);
    }
    return planes;
  });
}

Estimator linear_recurrence(const Request& request, std::span<const Source> inputs, std::size_t /*output*/) {
  const Shape& shape = request.inputs[1].shape;
  const std::int64_t steps = shape[1], heads = shape[2], rows = shape[3], width = request.inputs[2].shape[3];
  const std::int64_t group = request.inputs[0].shape[2] / heads;
  const Numbers queries(request, inputs, 0), keys(request, inputs, 1), values(request, inputs, 2),
      decays(request, inputs, 3), rates(request, inputs, 4), initial(request, inputs, 5);
  const bool delta = get_flag(request.attributes, "delta");
  return by_trial([&](Trial trial) {
    std::vector<double> all(request.outputs[0].elements());
    const std::int64_t answers = shape[0] * heads * rows * width;
    for (std::int64_t i = 0; i < answers; ++i) all[i] = initial[i];
    for (std::int64_t i = 0; i < shape[0] * steps * heads * width; ++i) {
      const std::int64_t token = i / width;
      const auto state = [&](std::int64_t row) -> double& {
        return all[((token / heads / steps * heads + token % heads) * rows + row) * width + i % width];
      };
      const auto recall = [&](const Numbers& by, std::int64_t number) {
        Sum sum;
        for (std::int64_t row = 0; row < rows; ++row) sum.add(state(row) * by[number * rows + row]);
        return trial(sum);
      };
      for (std::int64_t row = 0; row < rows; ++row) state(row) *= decays[token * rows + row];
      const double learnt = delta ? rates[token] * (values[i] - recall(keys, token)) : values[i];
      for (std::int64_t row = 0; row < rows; ++row)
        state(row) = trial(state(row) + keys[token * rows + row] * learnt);
      for (std::int64_t query = token * group; query < (token + 1) * group; ++query)
        all[answers + query * width + i % width] = recall(queries, query);
    }
    return all;
  });
}

/// Each of the first input's elements meets a row of the second, in each of four trials.
Cost recurrent_cost(const Request& request) {
  const double whole = 4 * static_cast<double>(request.inputs[0].elements()) *
                       static_cast<double>(request.inputs[1].shape.back());
  return {whole, whole};
}

}  // namespace

std::vector<Operator> recurrent_operators() {
  return {estimating("wgops.Recurrence", recurrence, recurrent_cost),
          estimating("wgops.LinearRecurrence", linear_recurrence, recurrent_cost)};
}

}  // namespace wgops::reference
