#include "core/shape.hpp"
#include "kernels/flat_output.hpp"
#include "kernels/resample/tables.hpp"

namespace wgops::kernels {
namespace {

void emit_piece(Planner& planner, const Resampling& problem, const FlatPiece& piece) {
  const bool wide = piece.aligned;
  const std::int64_t size = problem.input.element_bytes();
  const std::int64_t shared = wide ? 16 / problem.output.element_bytes() : 1;
  const ByteRange range = problem.input_range();
  const std::int64_t alignment =
      wide ? alignment_of({row_alignment(problem, problem.axes.size() - 1), problem.channels() * size,
                           shared * size, piece.first * size})
           : size;

  DispatchBuilder builder(planner, "resample/gather.wgsl", problem.output.slot, wide && planner.bakes());
  const std::int64_t origin = builder.reader("input", problem.input, range, shared * size, alignment);
  ResampleDeclarations declarations(builder, problem);
  declarations.locator(problem.axes, range.begin - origin, 1);
  declarations.finish(wide);
  builder.parameter("channels", problem.channels());
  builder.set({{"shared_lanes", shared},
               {"crossing", wide && (problem.channels() % shared != 0 || piece.first % shared != 0)},
               {"unrolled", problem.taps() <= 16},
               {"accumulate", problem.accumulate}});
  finish_flat(builder, problem.output, piece, wide ? planner.tunable("CHUNKS", 1) : 1);
}

}  // namespace

bool channels_apply(const Resampling& problem) {
  return problem.channels() * problem.output.element_bytes() >= 16;
}

void emit_gather(Planner& planner, const Resampling& problem, bool by_channels) {
  for (const FlatPiece& piece :
       flat_pieces(planner, problem.output, volume(problem.shape()), by_channels ? 16 : 0)) {
    emit_piece(planner, problem, piece);
  }
}

}  // namespace wgops::kernels
