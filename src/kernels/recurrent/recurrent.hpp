#pragma once

#include "core/recurrence_spec.hpp"
#include "kernels/map/expression.hpp"
#include "kernels/planner.hpp"

/// Kernels that carry a state from step to step. Every operand is float32 and fits a binding.
namespace wgops::kernels {

/// The output is planes of (directions, batch, hidden): one for each step, and then these.
enum RecurrencePlane : std::int64_t {
  kCellPlane,
  kEvenStatePlane,
  kOddStatePlane,
  kUpdatePlane,
  kStatePlanes
};

struct Recurrence {
  RecurrenceSpec spec;
  Expression gates;    ///< (steps, batch, directions, gate_count * hidden): the inputs' share of each gate
  Expression weights;  ///< (directions, gate_count * hidden, hidden)
  Expression extras;   ///< (directions, 3, hidden): an LSTM's peepholes, or a GRU's recurrent biases
  Expression lengths;  ///< int32 (batch)
  Expression initial;  ///< the first two state planes
  std::int64_t steps = 0;
  std::int64_t batch = 0;
  std::int64_t directions = 0;
  std::int64_t hidden = 0;
  std::int64_t gate_count = 0;  ///< 1 for an RNN, 3 for a GRU and 4 for an LSTM
};

void plan_recurrence(Planner& planner, const Recurrence& problem, const View& output);

inline constexpr std::int64_t kMostLinearKeySize = 1024;

/// Each head keeps a matrix of (key_size, value_size), which decays, learns each key's value, and answers
/// queries.
struct LinearRecurrence {
  Expression queries;  ///< (batch, steps, heads * group, key_size)
  Expression keys;     ///< (batch, steps, heads, key_size)
  Expression values;   ///< (batch, steps, heads, value_size)
  Expression decays;   ///< factors, as the keys
  Expression rates;    ///< (batch, steps, heads)
  Expression initial;  ///< (batch, heads, key_size, value_size)
  std::int64_t batch = 0;
  std::int64_t steps = 0;
  std::int64_t heads = 0;
  std::int64_t group = 0;
  std::int64_t key_size = 0;
  std::int64_t value_size = 0;
  bool delta = false;  ///< it learns what the matrix lacks of a value, not all of it
};

/// The output is the last matrices, and then the answers as (batch, steps, heads * group, value_size).
void plan_linear_recurrence(Planner& planner, const LinearRecurrence& problem, const View& output);

}  // namespace wgops::kernels
