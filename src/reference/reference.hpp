#pragma once

#include <wgops/plan.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/host_tensor.hpp"

namespace wgops::reference {

/// An input that need not be in memory: the bits of the element at a flat index.
using Source = std::function<std::uint64_t(std::uint64_t)>;

/// The Source of a list in memory, over and over. Long sums read it with no call for each element.
struct Cycle {
  explicit Cycle(std::shared_ptr<const HostTensor> of) : list(std::move(of)), count(list->spec.elements()) {}
  std::uint64_t operator()(std::uint64_t index) const { return list->bits(index % count); }

  std::shared_ptr<const HostTensor> list;
  std::uint64_t count;
};

/// They refer to the tensors.
std::vector<Source> sources_of(std::span<const HostTensor> tensors);

/// How far float32 arithmetic may rightly stray from the reference before it rounds to the output's dtype.
struct Accuracy {
  bool moves = true;     ///< there is no arithmetic, so every bit is kept
  double of_inputs = 0;  ///< a share of the inputs' largest magnitude
  double relative = 0;   ///< a share of the result's
  double absolute = 0;
  bool by_element = false;  ///< each element has a further error of its own, as sums have
};

Accuracy accuracy(const Request& request);
/// Whether the operator's accuracy is `by_element`.
bool has_sums(std::string_view op);

/// An output or a sample of one, and how far a right result may stray from it.
struct Result {
  HostTensor values;
  Accuracy accuracy = {};
  std::vector<float> errors = {};  ///< for each of `values`, if `accuracy.by_element`
};

using Indices = std::vector<std::uint64_t>;

/// The outputs of a valid request, computed on the CPU. With `samples`, each is a tensor of rank 1 that holds
/// only the elements at its flat indices.
std::vector<Result> estimate(const Request& request, std::span<const Source> inputs,
                             std::span<const Indices> samples = {});

/// The values alone.
std::vector<HostTensor> evaluate(const Request& request, std::span<const HostTensor> inputs);
HostTensor sample(const Request& request, std::span<const Source> inputs,
                  std::span<const std::uint64_t> indices, std::size_t output = 0);

/// The reference's work, in terms of a sum. One takes a few nanoseconds.
struct Cost {
  double whole = 0;
  double element = 0;  ///< of one element alone
  double sharing =
      1;  ///< how many neighbours then come at no great cost, as the rest of a Softmax's row does
};

Cost cost(const Request& request);

/// From 1 to the next number of a float dtype.
double last_place(DType dtype);

}  // namespace wgops::reference
