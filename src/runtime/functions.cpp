// The typed functions: each is one call by name.
#include <wgops/wgops.hpp>

#include "ops/resample/resize.hpp"

namespace wgops {
namespace {

Tensor call(std::string_view op, const std::vector<Tensor>& inputs, const Attributes& attributes = {}) {
  return inputs.front().device().call(op, inputs, attributes).front();
}

}  // namespace

Tensor bias_add(const Tensor& x, const Tensor& bias, const Tensor& skip) {
  return call("BiasAdd", {x, bias, skip});
}

Tensor resize(const Tensor& x, const ResizeOptions& options) {
  return call("Resize", {x}, ops::resize_attributes(options));
}

Tensor tile(const Tensor& x, const Ints& repeats) { return call("Tile", {x}, {{"repeats", repeats}}); }

Tensor transpose(const Tensor& x) { return call("Transpose", {x}); }

Tensor transpose(const Tensor& x, const Ints& perm) { return call("Transpose", {x}, {{"perm", perm}}); }

Tensor where(const Tensor& condition, const Tensor& x, const Tensor& y) {
  return call("Where", {condition, x, y});
}

}  // namespace wgops
