#pragma once

#include <vector>

#include "kernels/quantized/matrix.hpp"
#include "kernels/reduce/reduce.hpp"

namespace wgops::kernels {

/// A coordinate that is linear in a product's indices, as that of a convolution's input is. Where it is not
/// from 0 up to `extent`, the factor is zero.
struct Bound {
  View coordinate;  ///< its offset and strides count elements, not bytes
  std::int64_t extent = 0;
};

/// One side of a product. Its views run over the result's axes and then the summed ones.
struct Factor {
  View view;
  std::vector<Bound> bounds = {};  ///< three at most
  ByteRange inside = {};           ///< with bounds: the bytes that lie within them

  ByteRange range(const Shape& space) const;
  /// Whether it changes along an axis.
  bool follows(std::size_t axis) const;
};

void sign(Signature& signature, const Factor& factor);

/// `exact` and `whole` are for factors that hold whole numbers from -255 to 255, whatever their dtype.
enum class Summing {
  real,
  exact,   ///< in float32, which holds `kMostExactTerms` such products
  whole,   ///< in int32
  halves,  ///< a term of this quantized product is two float16, and short runs of them are summed in float16
};
inline constexpr std::int64_t kMostExactTerms = 258;

/// For each point of the result's axes, the sum of a * b over the other axes. That is a batch of matrix
/// products, with any axis that only `a` follows as a row and any that only `b` follows as a column. It is
/// also a convolution.
struct Product {
  Shape space;
  std::size_t result_axes = 0;  ///< the first ones
  Factor a;
  std::optional<Factor> b = {};  ///< absent for a pool, which folds `a` alone
  bool windowed = false;         ///< `a` is an image, and the summed axes are its windows
  Fold fold = Fold::add;         ///< a pool's may also be `max` or `arg_max`
  Ints index_strides = {};       ///< for `arg_max`: a position is these times the bounded coordinates
  Summing summing = Summing::real;
  std::optional<QuantizedMatrix> quantized = {};  ///< what `dispatch_tiles` reads in place of `b`

  template <class Change>
  void change_views(const Change& change) {
    for (Factor* factor : {&a, b ? &*b : nullptr}) {
      if (factor == nullptr) continue;
      change(factor->view);
      for (Bound& bound : factor->bounds) change(bound.coordinate);
    }
  }

  Shape result() const;
  std::int64_t depth() const { return volume(space) / volume(result()); }
  /// float32, but for a product of integers, which keeps their dtype, and for a rank.
  DType result_dtype() const;

  /// Splits the result's axes, each of which is a run of those of `finer`.
  void refine(const Shape& finer);
  /// Of the result's axes, or of all.
  void reorder(const std::vector<std::size_t>& order);
  void slice(std::size_t axis, std::int64_t start, std::int64_t count);
};

/// Whether `plan_product` takes an epilogue that is aligned to the result's axes. It takes any dense one that
/// reads no memory.
bool product_takes(const Planner& planner, Product product, Epilogue epilogue);
void plan_product(Planner& planner, Product product, Epilogue epilogue);

}  // namespace wgops::kernels
