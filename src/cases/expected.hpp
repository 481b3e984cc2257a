#pragma once

#include <span>
#include <vector>

#include "cases/case.hpp"
#include "cases/compare.hpp"

namespace wgops::cases {

/// What an output must hold, all of it or a sample.
struct Expected {
  HostTensor values;
  Tolerance tolerance;
};

/// Each output's own data or else the reference's result, with the case's own tolerance or else the default
/// of docs/case-files.md. `samples` is as `reference::estimate` takes it.
std::vector<Expected> expect(const Case& test, std::span<const reference::Source> inputs,
                             std::span<const reference::Indices> samples = {});

/// The tolerance alone, for a whole output. It makes no tensor unless the case has long sums.
Tolerance tolerance_for(const Case& test, std::size_t output = 0);

/// What `expect` costs for whole outputs. Nothing if it needs no long sum.
reference::Cost cost_of_sums(const Case& test);

}  // namespace wgops::cases
