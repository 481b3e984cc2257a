#pragma once

#include <wgops/plan.hpp>

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/host_tensor.hpp"

namespace wgops::reference {

/// The outputs of a valid request, computed on the CPU.
std::vector<HostTensor> evaluate(const Request& request, std::span<const HostTensor> inputs);

/// An input that need not be in memory: the bits of the element at a flat index.
using Source = std::function<std::uint64_t(std::uint64_t)>;

/// One output, element by element. The request has its `outputs` filled in, and that one is not empty. The
/// result may refer to `inputs`.
Source output_source(const Request& request, std::span<const Source> inputs, std::size_t output);

/// The elements of an output at the flat `indices`, as a tensor of rank 1.
HostTensor sample(const Request& request, std::span<const Source> inputs,
                  std::span<const std::uint64_t> indices, std::size_t output = 0);

/// How far float32 arithmetic may rightly stray from the reference before it rounds to the output's dtype.
struct Accuracy {
  bool moves = true;     ///< there is no arithmetic, so every bit is kept
  double of_inputs = 0;  ///< a share of the inputs' largest magnitude
  double relative = 0;   ///< a share of the result's
  double absolute = 0;
};

Accuracy accuracy(const Request& request);

/// From 1 to the next number of a float dtype.
double last_place(DType dtype);

}  // namespace wgops::reference
