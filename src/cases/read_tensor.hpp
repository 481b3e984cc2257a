#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "cases/fill.hpp"
#include "core/json.hpp"

namespace wgops::cases {

/// Reads the tensors of one case file.
class TensorReader {
 public:
  explicit TensorReader(Json document) : document_(std::move(document)) {}

  /// The `dtype` and `shape`, within the limits on rank and size.
  static TensorSpec spec(const Json& tensor);
  /// The `data`, if there is any.
  std::optional<Fill> data(const Json& tensor, const TensorSpec& spec);
  /// The `data`, the `dist` or the default fill. `seed` is for a `dist` that states none.
  Fill contents(const Json& tensor, const TensorSpec& spec, std::uint64_t seed);

 private:
  fill::Listed list(const Json& values, DType dtype);

  Json document_;
  /// Cases share a fixture, so that memory stays in proportion to the file.
  std::map<std::pair<std::string, DType>, fill::Listed> fixtures_;
};

}  // namespace wgops::cases
