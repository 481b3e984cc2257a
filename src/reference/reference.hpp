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

/// The elements of the first output at the flat `indices`, as a tensor of rank 1.
HostTensor sample(const Request& request, std::span<const Source> inputs,
                  std::span<const std::uint64_t> indices);

/// How far float32 arithmetic may rightly stray from the reference before it rounds to the output's dtype, as
/// a share of the inputs' largest magnitude. Zero for a request that only moves data.
double arithmetic_error(const Request& request);

}  // namespace wgops::reference
