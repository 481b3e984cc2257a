#pragma once

#include <wgops/types.hpp>

#include <map>
#include <string>
#include <string_view>

namespace wgops::cases {

inline constexpr int kMaxExpressionDepth = 64;

/// What a metric's expression may name.
struct MetricScope {
  Attributes args;
  std::map<std::string, TensorSpec, std::less<>> shapes;
};

/// Numbers, `+ - * /`, parentheses, `args.NAME`, `numel(shapes.NAME)` and `dtypeBytes(...)`. The result is
/// finite.
double evaluate_metric(std::string_view expression, const MetricScope& scope);

}  // namespace wgops::cases
