// ONNX's Attention and com.microsoft's MultiHeadAttention. A query that may see no key gives zeros.
#include <algorithm>
#include <array>

#include "core/attributes.hpp"
#include "core/shape.hpp"
#include "reference/sums.hpp"

namespace wgops::reference {
namespace {

/// Queries, keys or values, however their operand lays them out, with their bias and after their past.
struct Heads {
  Numbers data;
  std::int64_t heads = 0;
  std::int64_t length = 0;
  std::int64_t size = 0;
  std::array<std::int64_t, 3> strides = {};  ///< of the batch, the head and the token
  std::int64_t first = 0;
  std::optional<Numbers> bias = {};
  std::int64_t bias_first = 0;
  std::optional<Numbers> past = {};
  std::int64_t past_length = 0;

  std::int64_t total() const { return past_length + length; }

  double at(std::int64_t batch, std::int64_t head, std::int64_t token, std::int64_t i) const {
    if (past && token < past_length)
      return (*past)[((batch * heads + head) * past_length + token) * size + i];
    const double value =
        data[first + batch * strides[0] + head * strides[1] + (token - past_length) * strides[2] + i];
    return bias ? value + (*bias)[bias_first + head * size + i] : value;
  }
};

/// Of (batch, token, heads * size), (batch, heads, token, size), or `part` of (batch, token, heads, parts,
/// size).
Heads heads_of(const Request& request, std::span<const Source> inputs, std::size_t input, std::int64_t count,
               std::int64_t part = 0) {
  const Shape& shape = request.inputs[input].shape;
  const Ints strides = dense_strides(shape);
  const Numbers data(request, inputs, input);
  if (shape.size() == 4) return {data, shape[1], shape[2], shape[3], {strides[0], strides[1], strides[2]}};
  if (shape.size() == 5)
    return {data, shape[2], shape[1], shape[4], {strides[0], strides[2], strides[1]}, part * shape[4]};
  return {data, count, shape[1], shape[2] / count, {strides[0], shape[2] / count, strides[1]}};
}

struct Query {
  std::int64_t batch, head, token;

  bool operator==(const Query&) const = default;
};

/// A mask that broadcasts to (batch, heads, queries, keys). Keys beyond a shorter one are hidden.
class ScoreMask {
 public:
  ScoreMask(const Request& request, std::span<const Source> inputs, std::size_t input)
      : data_(request, inputs, input) {
    if (!data_.given()) return;
    shape_ = request.inputs[input].shape;
    shape_.insert(shape_.begin(), 4 - shape_.size(), 1);
    selects_ = request.inputs[input].dtype == DType::boolean;
  }

  double operator()(const Query& query, std::int64_t key) const {
    if (!data_.given()) return 0;
    if (key >= shape_[3] && shape_[3] != 1) return -HUGE_VAL;
    const std::int64_t row =
        (query.batch % shape_[0] * shape_[1] + query.head % shape_[1]) * shape_[2] + query.token % shape_[2];
    const double value = data_[row * shape_[3] + key % shape_[3]];
    return !selects_ ? value : value != 0 ? 0 : -HUGE_VAL;
  }

 private:
  Numbers data_;
  Shape shape_;
  bool selects_ = false;
};

struct AttentionProblem {
  Heads q, k, v;
  std::function<double(const Query&, std::int64_t key)> bias = {};
  double scale = 0;  ///< 0 for the usual one
  double softcap = 0;

  void add_past(const Request& request, std::span<const Source> inputs, std::size_t input) {
    for (Heads* part : {&k, &v}) {
      if (ops::is_given(request, input)) {
        part->past.emplace(request, inputs, input);
        part->past_length = request.inputs[input].shape[2];
      }
      ++input;
    }
  }
};

AttentionProblem onnx_attention(const Request& request, std::span<const Source> inputs) {
  const auto number = [&](std::string_view name, std::int64_t usual) {
    return get_int(request.attributes, name).value_or(usual);
  };
  AttentionProblem problem{heads_of(request, inputs, 0, number("q_num_heads", 1)),
                           heads_of(request, inputs, 1, number("kv_num_heads", 1)),
                           heads_of(request, inputs, 2, number("kv_num_heads", 1))};
  problem.add_past(request, inputs, 4);
  problem.softcap = float_attribute(request, "softcap", 0);
  problem.bias = [mask = ScoreMask(request, inputs, 3), lengths = Numbers(request, inputs, 6),
                  past = problem.k.past_length, queries = problem.q.length,
                  left = number("left_window_size", -1),
                  right = number("is_causal", 0) != 0 ? 0 : number("right_window_size", -1)](
                     const Query& query, std::int64_t key) {
    const auto length = static_cast<std::int64_t>(lengths.whole(query.batch));
    const std::int64_t own = query.token + (lengths.given() && past == 0 ? length - queries : past);
    const bool hidden = (lengths.given() && key >= length) || (right >= 0 && key - own > right) ||
                        (left >= 0 && own - key > left);
    return hidden ? -HUGE_VAL : mask(query, key);
  };
  return problem;
}

AttentionProblem multi_head_attention(const Request& request, std::span<const Source> inputs) {
  const std::int64_t count = get_int(request.attributes, "num_heads").value_or(1);
  const std::size_t key = ops::is_given(request, 1) ? 1 : 0;
  const std::size_t value = ops::is_given(request, 2) ? 2 : key;
  AttentionProblem problem{heads_of(request, inputs, 0, count),
                           heads_of(request, inputs, key, count, key == 0 ? 1 : 0),
                           heads_of(request, inputs, value, count, key == 0 ? 2 : 1)};
  std::int64_t bias_first = 0;
  for (Heads* part : {&problem.q, &problem.k, &problem.v}) {
    // Keys and values that come split into heads have had their bias.
    if (ops::is_given(request, 3) && (part == &problem.q || request.inputs[key].shape.size() != 4))
      part->bias.emplace(request, inputs, 3);
    part->bias_first = std::exchange(bias_first, bias_first + count * part->size);
  }
  problem.add_past(request, inputs, 6);
  problem.bias =
      [added = ScoreMask(request, inputs, 5), padding = Numbers(request, inputs, 4),
       shape = ops::is_given(request, 4) ? request.inputs[4].shape : Shape{}, past = problem.k.past_length,
       filter = float_attribute(request, "mask_filter_value", -10000),
       causal = get_flag(request.attributes, "unidirectional")](const Query& query, std::int64_t position) {
        if (causal && position > past + query.token) return -HUGE_VAL;
        if (!padding.given()) return added(query, position);
        const std::int64_t row = shape.size() == 3 ? query.batch * shape[1] + query.token : query.batch;
        const bool kept = shape.size() == 1 ? position < padding.whole(row)
                                            : padding.whole(row * shape.back() + position) > 0;
        return added(query, position) + (kept ? 0 : filter);
      };
  return problem;
}

/// A score, or a key's weight, and its error.
struct Score {
  double value = 0;
  double error = 0;
};

/// The values of `qk_matmul_output_mode`.
enum class ScoreStep { scaled, capped, masked, weighted };

Score score_of(const AttentionProblem& problem, const Query& query, std::int64_t key, ScoreStep step) {
  const double bias = step >= ScoreStep::masked ? problem.bias(query, key) : 0;
  if (bias == -HUGE_VAL) return {bias};
  const std::int64_t head = query.head / (problem.q.heads / problem.k.heads);
  Sum sum;
  for (std::int64_t i = 0; i < problem.q.size; ++i)
    sum.add(problem.q.at(query.batch, query.head, query.token, i) * problem.k.at(query.batch, head, key, i));
  double value = problem.scale * sum.value();
  double error = std::abs(problem.scale) * sum.error() + 4 * kRounding * std::abs(value);
  if (step >= ScoreStep::capped && problem.softcap > 0) {
    value = problem.softcap * std::tanh(value / problem.softcap);
    error += 32 * kRounding * std::abs(value);
  }
  // A huge bias swallows the score, but can lose no more than that.
  return {value + bias, error + std::min(2 * kRounding * std::abs(value + bias), std::abs(value))};
}

std::vector<Score> scores_of(const AttentionProblem& problem, const Query& query, ScoreStep step) {
  std::vector<Score> scores(problem.k.total());
  double largest = -HUGE_VAL;
  for (std::int64_t key = 0; key < std::ssize(scores); ++key) {
    scores[key] = score_of(problem, query, key, step);
    if (scores[key].value > largest || std::isnan(scores[key].value)) largest = scores[key].value;
  }
  if (step != ScoreStep::weighted) return scores;
  if (largest == -HUGE_VAL) return std::vector<Score>(scores.size());
  Sum sum;
  double error = 0;
  for (Score& score : scores) {
    const double weight = std::exp(score.value - largest);
    score = {weight, weight * (score.error + exponential_error(score.value - largest))};
    sum.add(weight);
    error += score.error;
  }
  const double shared = (error + sum.error()) / sum.value() + 8 * kRounding;
  for (Score& score : scores)
    score = {score.value / sum.value(), (score.error + score.value * shared) / sum.value()};
  return scores;
}

Estimator present(const Heads& part, DType dtype) {
  return [=](std::uint64_t index) {
    const auto row = static_cast<std::int64_t>(index) / part.size;
    const double value = part.at(row / part.total() / part.heads, row / part.total() % part.heads,
                                 row % part.total(), static_cast<std::int64_t>(index) % part.size);
    return rounded(dtype, value, 0);
  };
}

Estimator attend(AttentionProblem problem, const Request& request, std::size_t output) {
  const DType dtype = request.outputs[output].dtype;
  if (output == 1 || output == 2) return present(output == 1 ? problem.k : problem.v, dtype);
  problem.scale = float_attribute(request, "scale", 0);
  if (problem.scale == 0) problem.scale = 1 / std::sqrt(problem.q.size);
  const ScoreStep step =
      output == 0 ? ScoreStep::weighted
                  : static_cast<ScoreStep>(get_int(request.attributes, "qk_matmul_output_mode").value_or(0));
  return [problem = std::move(problem), dtype, output, step,
          tokens_first = request.outputs[output].shape.size() == 3, last = Query{-1, -1, -1},
          scores = std::vector<Score>()](std::uint64_t index) mutable {
    const Heads& q = problem.q;
    const std::int64_t width = output == 0 ? problem.v.size : problem.k.total();
    const std::int64_t row = static_cast<std::int64_t>(index) / width;
    const std::int64_t column = static_cast<std::int64_t>(index) % width;
    const Query query{row / q.heads / q.length, tokens_first ? row % q.heads : row / q.length % q.heads,
                      tokens_first ? row / q.heads % q.length : row % q.length};
    if (query != std::exchange(last, query)) scores = scores_of(problem, query, step);
    if (output != 0) return rounded(dtype, scores[column].value, scores[column].error);
    Sum sum;
    double error = 0;
    const std::int64_t head = query.head / (q.heads / problem.v.heads);
    for (std::int64_t key = 0; key < std::ssize(scores); ++key) {
      if (scores[key].value == 0) continue;
      const double value = problem.v.at(query.batch, head, key, column);
      sum.add(scores[key].value * value);
      error += scores[key].error * std::abs(value);
    }
    return rounded(dtype, sum.value(), error + sum.error());
  };
}

Operator attention(std::string_view id,
                   AttentionProblem (*problem_of)(const Request&, std::span<const Source>)) {
  return estimating(
      id,
      [=](const Request& request, std::span<const Source> inputs, std::size_t output) {
        return attend(problem_of(request, inputs), request, output);
      },
      [=](const Request& request) {
        const std::vector<Source> unread(request.inputs.size());
        const AttentionProblem problem = problem_of(request, unread);
        const auto row = static_cast<double>(2 * problem.k.total() * (problem.q.size + problem.v.size + 16));
        const std::int64_t rows = request.inputs[0].shape[0] * problem.q.heads * problem.q.length;
        return Cost{row * static_cast<double>(rows), row,
                    static_cast<double>(std::max<std::int64_t>(problem.v.size, 1))};
      });
}

}  // namespace

std::vector<Operator> attention_operators() {
  return {attention("ai.onnx.Attention", onnx_attention),
          attention("com.microsoft.MultiHeadAttention", multi_head_attention)};
}

}  // namespace wgops::reference
