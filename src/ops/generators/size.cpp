#include "ops/common.hpp"

namespace wgops::ops {

Operators size_operators() {
  return {{.id = "ai.onnx.Size",
           .summary = "How many elements a tensor has.",
           .dtypes = "all",
           .inputs = {{.name = "data", .alias = "x", .summary = "any rank", .spec_only = true}},
           .outputs = {{"size", "y", "an int64 scalar"}},
           .infer = [](const Request&) { return Specs{{DType::int64}}; },
           .lower =
               [](const Call& call) {
                 return Values{fusion::filled(call.result(), call.request.inputs[0].elements())};
               }}};
}

}  // namespace wgops::ops
