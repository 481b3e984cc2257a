#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/joins.hpp"
#include "fusion/views.hpp"
#include "kernels/map/sources.hpp"
#include "kernels/quantized/quantized.hpp"
#include "ops/own_kernel.hpp"
#include "ops/quantized/blocks.hpp"
#include "ops/reduce/folding.hpp"

namespace wgops::ops {
namespace {

using kernels::QuantizedMatrix;
using kernels::QuantizedProduct;

enum NBitsInput : std::size_t { kRows, kLevels, kScales, kZeroPoints, kGroups, kBias };

class Unpacking final : public fusion::Producer {
 public:
  explicit Unpacking(QuantizedProduct product) : product_(std::move(product)) {}

  bool takes(const kernels::Planner& planner, const kernels::Epilogue& epilogue) const override {
    return quantized_takes(planner, product_, epilogue);
  }

  std::int64_t run(fusion::Lowering& lowering, const kernels::Epilogue& epilogue) const override {
    plan_quantized(*lowering.planner(), product_, epilogue);
    std::int64_t bytes = product_.input.footprint();
    for (const auto& [slot, range] : product_.matrix.ranges()) bytes += range.end - range.begin;
    return bytes;
  }

 private:
  QuantizedProduct product_;
};

/// Checks the operands. The views are left blank.
QuantizedMatrix matrix_of(Decomposition& terms) {
  const QuantizedMatrix matrix{.columns = terms.at_least("N", 1),
                               .depth = terms.at_least("K", 1),
                               .bits = bits_attribute(terms),
                               .block = block_attribute(terms)};
  if (terms.integer("weight_prepacked", 0) != 0)
    fail<Unsupported>("weight_prepacked is {}, a layout for CUDA", terms.integer("weight_prepacked", 0));
  const Term a = terms.float_input(kRows);
  if (a.rank() == 0 || a.extent(-1) != matrix.depth)
    fail("A is {}, but K is {}", to_string(a.spec()), matrix.depth);
  terms.check_dtype(kLevels, {DType::uint8});
  terms.check_dtype(kZeroPoints, {DType::uint8, a.dtype()});
  terms.check_dtype(kGroups, {DType::int32});
  for (const std::size_t input : {kScales, kBias}) terms.check_dtype(input, {a.dtype()});
  // Exporters also write these as lists.
  const auto check_size = [&](std::size_t input, const Shape& shape) {
    if (terms.input(input).spec().elements() != TensorSpec{.shape = shape}.elements())
      check_shape(terms.request, input, shape);
  };
  const bool packed = terms.input(kZeroPoints).dtype() == DType::uint8;
  check_size(kLevels, {matrix.columns, matrix.blocks(), matrix.block * matrix.bits / 8});
  check_size(kScales, {matrix.columns, matrix.blocks()});
  check_size(kZeroPoints,
             {matrix.columns, packed ? ceil_div(matrix.blocks() * matrix.bits, 8) : matrix.blocks()});
  check_shape(terms.request, kGroups, {matrix.depth});
  check_shape(terms.request, kBias, {matrix.columns});
  return matrix;
}

Specs infer_nbits(const Request& request) {
  Decomposition terms(request);
  const std::int64_t columns = matrix_of(terms).columns;
  TensorSpec result = request.inputs[kRows];
  result.shape.at(result.shape.size() - 1) = columns;
  return {result};
}

/// With the whole matrix as floats, for what the kernels do not take.
Terms unpacked_product(Decomposition& terms) {
  const QuantizedMatrix matrix = matrix_of(terms);
  const auto by_column = [&](std::size_t input) { return terms.input(input).reshape({matrix.columns, -1}); };
  const auto spread = [&](Term by_block) {
    return terms.input(kGroups).given() ? by_block.floats().gather(1, terms.input(kGroups))
                                        : repeat_blocks(by_block.floats(), 1, matrix.block, matrix.depth);
  };
  Term zero = terms.number(DType::float32, 1 << (matrix.bits - 1));
  if (const Term given = terms.input(kZeroPoints); given.given())
    zero = spread(unpack_bits(by_column(kZeroPoints), given.dtype() == DType::uint8 ? matrix.bits : 8));
  const Term levels = unpack_bits(by_column(kLevels), matrix.bits).slice(1, 0, matrix.depth).floats();
  const Term weights = (levels - zero) * spread(by_column(kScales));
  const Term a = terms.input(kRows);
  return {plus_optional(node("MatMul", {a.floats(), weights.transpose({1, 0})}), terms.input(kBias))
              .to(a.dtype())};
}

/// Whether a map is its `given` leaf times other things, with no rounding on the way.
bool only_scales(const kernels::Expression& map) {
  std::vector<bool> follows;
  for (const kernels::Step& step : map.steps) {
    const auto count = std::ranges::count_if(step.arguments, [&](std::size_t i) { return follows[i]; });
    const bool scales = step.function == "mul" || (step.function == "cast" && step.dtype == DType::float32);
    if (count > (scales ? 1 : 0)) return false;
    follows.push_back(count > 0 ||
                      (step.function.empty() && map.leaves[step.leaf].kind == kernels::Leaf::Kind::given));
  }
  return true;
}

/// Takes into the product an RMS norm over the rows that has not run, with the scale after it.
bool take_norm(fusion::Lowering& lowering, const Value& rows, QuantizedProduct& product) {
  const kernels::Planner& planner = *lowering.planner();
  const std::optional<fusion::Production> production = lowering.production_of(
      rows, {.strides = kernels::dense_byte_strides(rows.expression.space, DType::float32)});
  const auto* norm = production ? dynamic_cast<const Normalizing*>(production->producer.get()) : nullptr;
  if (norm == nullptr || norm->problem.fold != kernels::Fold::rms || !production->epilogue.dense() ||
      !only_scales(production->epilogue.map))
    return false;
  const auto& [fold, input, folded, epsilon] = norm->problem;
  const auto first = std::ranges::find(folded, true) - folded.begin();
  QuantizedProduct normed{
      product.matrix, product.rows, product.may_halve, input, {{production->epilogue.map, epsilon}}};
  normed.input.simplify();
  normed.norm->scaled.simplify();
  if (!std::ranges::is_sorted(folded) ||
      kernels::volume({input.space.begin() + first, input.space.end()}) != product.matrix.depth ||
      axis_to_cut(planner, normed.input) || axis_to_cut(planner, normed.norm->scaled) ||
      normed.bindings(planner) >= planner.limits().max_storage_buffers)
    return false;
  lowering.run_producers(normed.norm->scaled);
  product = std::move(normed);
  return true;
}

/// (rows, K) by the matrix, in parts that fit their bindings. Nothing if no part does.
std::optional<Value> quantized_sums(fusion::Lowering& lowering, const Value& a, const QuantizedMatrix& matrix,
                                    bool may_halve) {
  const kernels::Planner& planner = *lowering.planner();
  const std::int64_t rows = a.spec.shape[0];
  const TensorSpec result{DType::float32, {rows, matrix.columns}};
  const bool matrix_fits = std::ranges::all_of(
      matrix.ranges(), [&](const auto& part) { return planner.fits(part.first, part.second); });
  if (!matrix_fits || !fits_binding(planner, 4 * rows * std::max(matrix.columns, matrix.depth))) {
    const bool by_rows = matrix_fits && rows > 1;
    if (!by_rows && (matrix.columns == 1 || !fits_binding(planner, 4 * matrix.depth))) return {};
    const Value kept = lowering.keep(a);
    Values parts;
    for (const auto& [first, count] : kernels::halves(by_rows ? rows : matrix.columns)) {
      std::optional<Value> part =
          by_rows ? quantized_sums(lowering, slice(lowering, kept, 0, {first, count}), matrix, may_halve)
                  : quantized_sums(lowering, kept, matrix.part(first, count), may_halve);
      if (!part) return {};
      parts.push_back(std::move(*part));
    }
    return concat(lowering, std::move(parts), by_rows ? 0 : 1);
  }

  QuantizedProduct product{matrix, rows, may_halve};
  const bool streamed = kernels::are_streamed(planner, rows);
  const Value wide = as_dtype(lowering, a, DType::float32);
  if (!streamed || !take_norm(lowering, wide, product)) {
    // A producer stores the rows once, where each workgroup would run its epilogue again.
    const Value ready =
        streamed ? as_dtype(lowering, lowering.awaits_producer(a) ? lowering.keep(a) : a, DType::float32)
                 : lowering.materialize(a);
    const std::int64_t spare = planner.limits().max_storage_buffers - std::ssize(matrix.ranges()) - 1;
    std::optional<kernels::Expression> input =
        spare > 0 ? bindable(lowering, ready, std::max<std::int64_t>(spare - 1, 1)) : std::nullopt;
    if (!input) return {};
    product.input = std::move(*input);
  }
  return lowering.produce(std::make_shared<Unpacking>(std::move(product)), result, a.trace);
}

Values lower_nbits(const Call& call) {
  fusion::Lowering& lowering = call.lowering;
  if (call.input(kGroups) != nullptr) return lower_terms(call, unpacked_product);
  Decomposition terms(call.request);
  QuantizedMatrix matrix = matrix_of(terms);
  const auto view_of = [&](std::size_t input) {
    return lowering.materialize(call.inputs[input]).expression.leaves[0].view();
  };
  matrix.levels = view_of(kLevels);
  matrix.scales = view_of(kScales);
  if (call.input(kZeroPoints) != nullptr) matrix.zero_points = view_of(kZeroPoints);
  const Value& a = call.inputs[kRows];
  const std::int64_t rows = kernels::volume(a.spec.shape) / matrix.depth;
  std::optional<Value> sums;
  if (matrix.levels.offset % 4 == 0)
    sums = quantized_sums(lowering, reshape(a, {rows, matrix.depth}), matrix,
                          terms.integer("accuracy_level", 0) >= 2);
  if (!sums) return lower_terms(call, unpacked_product);
  const Value shaped = reshape(*sums, call.result().shape);
  if (const Value* bias = call.input(kBias)) return {apply(lowering, "add", call.result(), {shaped, *bias})};
  return {as_dtype(lowering, shaped, call.result().dtype)};
}

}  // namespace

Operators quantized_product_operators() {
  return {
      {.id = "com.microsoft.MatMulNBits",
       .summary = "A times a matrix of 2, 4 or 8 bits, which stays packed.",
       .dtypes = kFloatDTypes,
       .inputs = {{"A", "a", "(..., K)"},
                  {"B", "b", "uint8 (N, blocks, block_size * bits / 8), the lowest bits first"},
                  {"scales", "", "(N, blocks)"},
                  optional_operand("zero_points",
                                   "(N, blocks) as floats, or packed as B is (default: the middle level)"),
                  optional_operand("g_idx", "int32 (K): each term's block. With it, B is unpacked first"),
                  optional_operand("bias", "(N)")},
       .outputs = {{"Y", "y", "(..., N)"}},
       .attributes = {{"K", "integer"},
                      {"N", "integer"},
                      {"bits", "2, 4 (default) or 8"},
                      {"block_size", "a power of two from 16 on"},
                      {"accuracy_level",
                       "from 2 on, runs of 256 terms of a float16 product may be summed in float16"},
                      {"weight_prepacked", "only 0"}},
       .variants = {"quantized_rows", "quantized_tiled", "quantized_half"},
       .infer = infer_nbits,
       .lower = lower_nbits,
       .has_kernel = true,
       .folds = false}};
}

}  // namespace wgops::ops
