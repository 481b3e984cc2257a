#pragma once

#include <wgops/plan.hpp>

#include "cases/case.hpp"

namespace wgops::harness {

/// Two for each multiply-add of a product, a convolution or an attention, from the shapes alone. Causal
/// attention counts only its unmasked half. 0 for other operators. The request has its `outputs` filled in.
double flops_of(const Request& request);
/// Over all its nodes, if the case is a graph.
double flops_of(const cases::Case& test);

}  // namespace wgops::harness
