#include "kernels/map/map.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/flat_output.hpp"
#include "kernels/map/operand.hpp"

namespace wgops::kernels {
namespace {

/// What a cache can be trusted to hold while the output streams through it.
constexpr std::int64_t kCachedBytes = 4 << 20;

/// An expression as steps in the order of evaluation, over a simplified index space.
struct Program {
  Shape shape;
  std::vector<View> views;  ///< the loads, then the output
  std::vector<Key> steps;
  bool moves_bits = true;

  std::span<const View> loads() const { return std::span(views).first(views.size() - 1); }
};

std::size_t append_steps(Program& program, const Expression& node) {
  constexpr std::array kNames{"load", "add", "select"};
  std::vector<std::size_t> arguments;
  arguments.reserve(node.arguments.size());
  for (const Expression& argument : node.arguments) arguments.push_back(append_steps(program, argument));
  if (node.kind == Expression::Kind::load) {
    arguments = {program.views.size()};
    program.views.push_back(node.view);
  } else if (node.kind != Expression::Kind::select) {
    program.moves_bits = false;
  }
  program.steps.push_back(
      Key::object({{"kind", kNames.at(static_cast<std::size_t>(node.kind))}, {"arguments", arguments}}));
  return program.steps.size() - 1;
}

Program compile(const Expression& expression, const Shape& shape, const View& output) {
  Program program{shape};
  append_steps(program, expression);
  program.views.push_back(output);
  if (program.moves_bits) split_wide_elements(program.shape, program.views);
  simplify(program.shape, program.views);
  return program;
}

/// The broadcast axis that would cost the most reads from memory, were the output walked in order.
Repeats distant_repeats(const Program& program) {
  const View& output = program.views.back();
  Repeats best;
  std::int64_t most_bytes = 0;
  for (std::size_t axis = 0; axis < program.shape.size() && output.strides[axis] >= kCachedBytes; ++axis) {
    Shape inner = program.shape;
    std::fill_n(inner.begin(), axis + 1, 1);
    std::int64_t shared_bytes = 0;
    for (const View& view : program.loads()) {
      const ByteRange range = reach(view, inner);
      if (view.strides[axis] == 0) shared_bytes += range.end - range.begin;
    }
    const std::int64_t rereads =
        volume(program.shape) / volume(inner) / program.shape[axis] * (program.shape[axis] - 1);
    if (shared_bytes < kCachedBytes / 2 || shared_bytes * rereads <= most_bytes) continue;
    most_bytes = shared_bytes * rereads;
    best = {program.shape[axis], output.strides[axis]};
  }
  return best;
}

void emit_piece(Planner& planner, const Program& program, const FlatPiece& piece) {
  const View& output = program.views.back();
  const bool wide = piece.chunk_bytes == 16;
  DispatchBuilder builder(planner, "map/map.wgsl", output.slot, wide && planner.bakes());
  std::vector<Key> operands;
  std::vector<std::string_view> formats;
  const auto format_of = [&](const View& view) {
    return formats.emplace_back(program.moves_bits ? bits_format(view.element_bytes())
                                                   : dtype_name(view.dtype));
  };
  for (const View& view : program.loads()) {
    Key operand =
        declare_operand(builder, fmt::format("input{}", operands.size()), view, program.shape, output, piece);
    operand.add({{"format", format_of(view)}, {"word_lanes", 4 / view.element_bytes()}});
    operands.push_back(std::move(operand));
  }
  builder.set({{"operands", operands},
               {"steps", program.steps},
               {"moves_bits", program.moves_bits},
               {"output_format", format_of(output)}});
  builder.formats(formats);
  finish_flat(builder, output, piece, wide ? planner.tunable("CHUNKS", 1) : 1,
              wide ? distant_repeats(program) : Repeats{});
}

std::string kind_of(const Program& program, bool small) {
  const std::int64_t size = program.views.back().element_bytes();
  const std::int64_t row_bytes = program.shape.back() * size;
  std::string_view rows = row_bytes % 16 == 0 ? "aligned rows" : "odd rows";
  if (row_bytes < 16) rows = "short rows";
  if (program.shape.size() == 1) rows = "flat";
  return fmt::format("map, {} {}, {}-byte, {}", program.moves_bits ? "moving" : "computing on",
                     program.loads().size(), size, small ? "small" : rows);
}

}  // namespace

Expression load(View view) { return {Expression::Kind::load, view.dtype, std::move(view)}; }

Expression add(Expression a, Expression b) {
  return {Expression::Kind::add, a.dtype, {}, {std::move(a), std::move(b)}};
}

Expression select(Expression condition, Expression if_true, Expression if_false) {
  return {Expression::Kind::select,
          if_true.dtype,
          {},
          {std::move(condition), std::move(if_true), std::move(if_false)}};
}

void plan_map(Planner& planner, const Expression& expression, const Shape& shape) {
  View output = planner.output();
  output.strides = dense_byte_strides(shape, output.dtype);
  const Program program = compile(expression, shape, output);
  const bool small = volume(program.shape) * program.views.back().element_bytes() < kSmallOutputBytes;
  std::vector<Candidate> candidates{
      {"map_runs", "the output is large enough for whole vectors to pay"},
      {"map_gather", "the output is small, and this shader serves every shape"}};
  if (small) std::ranges::reverse(candidates);
  const std::string_view variant = planner.choose(kind_of(program, small), candidates);
  emit_map(planner, variant, expression, shape, output);
}

void emit_map(Planner& planner, std::string_view variant, const Expression& expression, const Shape& shape,
              const View& output) {
  const Program whole = compile(expression, shape, output);
  const auto fits = [&](const Box& box) {
    return std::ranges::all_of(whole.views, [&](const View& view) {
      return planner.fits(view.slot, reach(shifted(view, box.start), box.shape));
    });
  };
  for_each_flat_box(whole.shape, fits, [&](const Box& box) {
    Program part = whole;
    part.shape = box.shape;
    for (View& view : part.views) view = shifted(view, box.start);
    for (const FlatPiece& piece :
         flat_pieces(planner, part.views.back(), volume(box.shape), variant == "map_runs")) {
      emit_piece(planner, part, piece);
    }
  });
}

std::int64_t copy_to_scratch(Planner& planner, Slot slot, ByteRange range) {
  const std::int64_t begin = round_down(range.begin, 4);
  const Shape words{ceil_div(range.end - begin, 4)};
  const View copy = planner.allocate(words, DType::uint32);
  emit_map(planner, "map_runs", load({slot, DType::uint32, begin, {4}}), words, copy);
  return copy.offset - begin;
}

}  // namespace wgops::kernels
