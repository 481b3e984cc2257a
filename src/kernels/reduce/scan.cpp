#include "kernels/reduce/scan.hpp"

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"

namespace wgops::kernels {
namespace {

void emit_scan(Planner& planner, const Scan& scan, const Epilogue& epilogue) {
  if (axis_to_cut(planner, scan.input) || axis_to_cut(planner, epilogue)) {
    if (scan.shape[0] == 1) fail<Unsupported>("the device's binding limit is too small for a running sum");
    for (const auto& [start, count] : halves(scan.shape[0])) {
      const Shape flat{count * scan.shape[1]};
      const auto part = [&](View view) {
        view.offset += start * scan.shape[1] * view.element_bytes();
        view.strides = {view.element_bytes()};
        return view;
      };
      emit_scan(planner,
                {load(part(scan.input.leaves[0].view()), flat),
                 {count, scan.shape[1], 1},
                 scan.exclusive,
                 scan.multiplies},
                storing(part(epilogue.output), flat));
    }
    return;
  }
  DispatchBuilder builder(planner, "reduce/scan.wgsl", epilogue.output.slot, planner.bakes());
  const DType dtype = scan.input.dtype();
  const std::int64_t invocations = scan.shape[0] * scan.shape[2];
  builder.library(is_float(dtype) ? "floats" : "integers");
  builder.set({{"input", declare_function(builder, "load", scan.input, {1})},
               {"real", is_float(dtype)},
               {"exclusive", scan.exclusive},
               {"multiplies", scan.multiplies}});
  builder.parameter("output", declare_epilogue(builder, epilogue, dtype, {1}, 16));
  builder.index_map("start_of", {0}, {{scan.shape[2], {1}}, {scan.shape[0], {scan.shape[1] * scan.shape[2]}}},
                    Dividend::any);
  builder.parameter("start", static_cast<std::int64_t>(encode(dtype, scan.multiplies ? 1 : 0)));
  builder.parameter("sizes", {invocations, scan.shape[1], scan.shape[2]});
  const std::int64_t threads = planner.workgroup_size(128);
  builder.finish(ceil_div(invocations, threads), threads);
}

}  // namespace

void plan_scan(Planner& planner, const Scan& scan, const Epilogue& epilogue) {
  planner.choose("scan", {{"scan_serial", "each invocation has a short run of its own"}});
  emit_scan(planner, scan, epilogue);
}

}  // namespace wgops::kernels
