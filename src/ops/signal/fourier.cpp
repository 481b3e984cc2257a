// Fourier transforms of any length, as products with small matrices. A complex number is a last axis of two.
#include <array>
#include <cmath>
#include <numbers>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/terms.hpp"

namespace wgops::ops {
namespace {

/// A transform up to this long is one product. A longer one is split by its greatest factor up to it.
constexpr std::int64_t kMostRadix = 64;
/// A length with no such factor is still one product up to here, and past it a convolution.
constexpr std::int64_t kMostDirect = 512;
/// The tables of angles are made on the host.
constexpr std::int64_t kMostTransformLength = 1 << 24;

/// The cosine and the sine of `steps` / `period` turns. Quarter turns are exact.
std::array<double, 2> on_circle(std::int64_t steps, std::int64_t period) {
  const std::int64_t quarters = 4 * ((steps % period + period) % period);
  const double angle =
      std::numbers::pi / 2 * static_cast<double>(quarters % period) / static_cast<double>(period);
  std::array<double, 2> point{std::cos(angle), std::sin(angle)};
  for (std::int64_t turn = quarters / period; turn > 0; --turn) point = {0 - point[1], point[0]};
  return point;
}

/// A tensor of `shape` of complex numbers on the unit circle, by their flat index.
Term circle_table(Decomposition& terms, Shape shape, std::int64_t period,
                  const std::function<std::int64_t(std::int64_t)>& steps) {
  shape.push_back(2);
  return terms.table({DType::float32, shape}, [=](std::int64_t i) {
    return encode(DType::float32, on_circle(steps(i / 2), period)[i % 2]);
  });
}

/// `a` may be real, with a last axis of one.
Term complex_product(Term a, Term b) {
  if (a.extent(-1) == 1) return a * b;
  const Term signs = (a.owner->iota(2) * 2 - 1).floats();
  return a * b.slice(-1, 0, 1) + a.reversed(-1) * (b.slice(-1, 1, 1) * signs);
}

Term transform(Term x, std::int64_t kept, std::int64_t sign);

Term direct_transform(Term x, std::int64_t kept, std::int64_t sign) {
  const std::int64_t length = x.extent(1);
  const std::int64_t parts = x.extent(2);
  // An imaginary part meets the same angles, a quarter turn on.
  const Term matrix = circle_table(*x.owner, {length * parts, kept}, 4 * length, [=](std::int64_t i) {
    return 4 * sign * (i / kept / parts) * (i % kept) + i / kept % parts * length;
  });
  return node("MatMul",
              {x.reshape({x.extent(0), length * parts}), matrix.reshape({length * parts, 2 * kept})})
      .split(1, {kept, 2});
}

/// Bluestein's: a convolution with a chirp, by transforms whose length is a power of two.
Term chirp_transform(Term x, std::int64_t kept, std::int64_t sign) {
  Decomposition& terms = *x.owner;
  const std::int64_t length = x.extent(1);
  const std::int64_t padded = power_at_least(2 * length);
  const Term chirp = circle_table(terms, {length}, 2 * length, [=](std::int64_t i) { return sign * i * i; });
  const Term filter = circle_table(terms, {1, padded}, 2 * length, [=](std::int64_t i) {
    return -sign * std::min(i, padded - i) * std::min(i, padded - i);
  });
  const Term spectrum =
      complex_product(transform(complex_product(x, chirp).pad(1, 0, padded - length), padded, -1).stored(),
                      transform(filter, padded, -1).stored());
  return complex_product(transform(spectrum, kept, 1).stored(), chirp.slice(0, 0, kept)) / padded;
}

/// (rows, length, 1 or 2) to the first `kept` frequencies, as (rows, kept, 2). `sign` is that of the angles.
Term transform(Term x, std::int64_t kept, std::int64_t sign) {
  const std::int64_t rows = x.extent(0);
  const std::int64_t length = x.extent(1);
  std::int64_t radix = std::min(length, kMostRadix);
  while (length % radix != 0) --radix;
  if (radix == length || (radix == 1 && length <= kMostDirect)) return direct_transform(x, kept, sign);
  if (radix == 1) return chirp_transform(x, kept, sign);
  // Two factors near the root cost less than a large one and a small one.
  for (std::int64_t less = radix; length / less <= less; --less) radix = length % less == 0 ? less : radix;
  const std::int64_t rest = length / radix;
  const Term columns =
      x.split(1, {radix, rest}).transpose({0, 2, 1, 3}).reshape({rows * rest, radix, x.extent(2)});
  const Term twiddles = circle_table(*x.owner, {rest, radix}, length,
                                     [=](std::int64_t i) { return sign * (i / radix) * (i % radix); });
  const Term turned = complex_product(
      direct_transform(columns, radix, sign).stored().reshape({rows, rest, radix, 2}), twiddles);
  const std::int64_t high = ceil_div(kept, radix);
  const Term parts = transform(turned.transpose({0, 2, 1, 3}).reshape({rows * radix, rest, 2}), high, sign);
  return parts.reshape({rows, radix, high, 2})
      .transpose({0, 2, 1, 3})
      .reshape({rows, high * radix, 2})
      .slice(1, 0, kept);
}

void check_signal(Term x, std::int64_t length) {
  if (x.extent(-1) != 1 && x.extent(-1) != 2)
    fail("the input is {}, but its last extent must be 1 for real numbers or 2 for complex ones",
         to_string(x.spec()));
  if (length > kMostTransformLength)
    fail<Unsupported>("a length of {} is past the limit of {}", length, kMostTransformLength);
}

Terms dft(Decomposition& terms) {
  const Term input = terms.float_input(0);
  const auto axis =
      static_cast<std::int64_t>(resolve_axis("axis", terms.integer("axis", -2), input.shape().size()));
  if (axis + 1 == input.rank())
    fail("axis is {}, which holds the parts of a number", terms.integer("axis", -2));
  const bool inverse = terms.flag("inverse");
  const bool one_sided = terms.flag("onesided");
  const Term moved = input.floats().move_axis(axis, -2);
  const std::int64_t given = moved.extent(-2);
  const std::int64_t length = terms.at_least("dft_length", 1, inverse && one_sided ? 2 * (given - 1) : given);
  check_signal(input, length);
  Term x = moved.reshape({moved.volume(0, moved.rank() - 2), given, moved.extent(-1)});
  const std::int64_t half = length / 2 + 1;
  if (inverse && one_sided) {
    // Each frequency stands for its mirror image too, unless it is its own.
    const Term mirrored = (terms.iota(half) * 2 % length > 0).floats().along(0, 2);
    x = x.pad(1, 0, half - given) * (mirrored + 1);
  }
  x = transform(x.pad(1, 0, length - x.extent(1)), one_sided && !inverse ? half : length, inverse ? 1 : -1);
  if (inverse) x = x.slice(2, 0, one_sided ? 1 : 2) / length;
  return {x.to(input.dtype()).split(0, {moved.shape().begin(), moved.shape().end() - 2}).move_axis(-2, axis)};
}

Terms stft(Decomposition& terms) {
  terms.check_rank(0, {2, 3});
  Term signal = terms.float_input(0);
  if (signal.rank() == 2) signal = signal.split(1, {signal.extent(1), 1});
  const Term window = terms.input(1);
  const std::int64_t step = terms.at_least("frame_step", 1);
  const std::int64_t length =
      terms.at_least("frame_length", 1, window.given() ? window.elements() : signal.extent(1));
  check_signal(signal, length);
  check_shape(terms.request, 1, {length});
  if (length > signal.extent(1))
    fail("signal is {}, shorter than a frame of {}", to_string(signal.spec()), length);
  const std::int64_t count = (signal.extent(1) - length) / step + 1;
  Term frames = signal.gather(1, terms.iota(count).along(0, 2) * step + terms.iota(length)).floats();
  if (window.given()) frames = frames * window.floats().along(0, 2);
  const Term spectra = transform(frames.reshape({signal.extent(0) * count, length, signal.extent(2)}),
                                 terms.flag("onesided", true) ? length / 2 + 1 : length, -1);
  return {spectra.to(signal.dtype()).split(0, {signal.extent(0), count})};
}

/// A sum of cosines with these weights.
Operator cosine_window(std::string_view id, std::string_view summary, std::array<double, 3> weights) {
  const auto decompose = [weights](Decomposition& terms) {
    const std::int64_t size = terms.at_least("size", 0);
    if (size > kMostTransformLength)
      fail<Unsupported>("size is {}, past the limit of {}", size, kMostTransformLength);
    const std::int64_t period = std::max<std::int64_t>(terms.flag("periodic", true) ? size : size - 1, 1);
    const DType dtype = get_dtype(terms.request.attributes, "output_datatype").value_or(DType::float32);
    if (is_four_bit(dtype)) fail<Unsupported>("output_datatype is {}", dtype_name(dtype));
    return Terms{terms.table({dtype, {size}}, [=](std::int64_t i) {
      const double value =
          weights[0] - weights[1] * on_circle(i, period)[0] + weights[2] * on_circle(2 * i, period)[0];
      return encode(dtype, is_float(dtype) ? value : std::trunc(value));
    })};
  };
  return {.id = id,
          .summary = summary,
          .dtypes = "all",
          .outputs = {{"output", "y", "(size)"}},
          .attributes = {{"size", "integer", true},
                         {"periodic", "1 (default), or 0 for a symmetric window"},
                         {"output_datatype", "a dtype's name or number (default float32)"}},
          .decompose = decompose};
}

}  // namespace

Operators fourier_operators() {
  return {
      {.id = "ai.onnx.DFT",
       .summary = "The discrete Fourier transform along an axis, in time n log n for any length.",
       .dtypes = kFloatDTypes,
       .inputs = {{"input", "x", "a last axis of 1 for real numbers, or 2 for complex ones"}},
       .outputs = {{"output", "y", "complex, or real if it is both inverse and onesided"}},
       .attributes = {{"dft_length", "the input is first cut, or padded with zeros, to this length", true},
                      {"axis", "integer (default -2)", true},
                      {"inverse", "0 (default) or 1"},
                      {"onesided",
                       "1 gives, or with inverse takes, only the first length / 2 + 1 frequencies"}},
       .variants = {"matmul_tiled"},
       .decompose = dft,
       .has_kernel = true},
      {.id = "ai.onnx.STFT",
       .summary = "The DFT of each windowed frame of a signal.",
       .dtypes = kFloatDTypes,
       .inputs = {{"signal", "x", "(batch, samples, 1 or 2)"}, optional_operand("window", "(frame_length)")},
       .outputs = {{"output", "y", "(batch, frames, frequencies, 2)"}},
       .attributes = {{.name = "frame_step", .summary = "integer", .is_operand = true, .position = 1},
                      {"frame_length", "integer (default: that of window)", true},
                      {"onesided", "1 (default) gives only the first frame_length / 2 + 1 frequencies"}},
       .variants = {"matmul_tiled"},
       .decompose = stft,
       .has_kernel = true},
      cosine_window("ai.onnx.HannWindow", "0.5 - 0.5 cos.", {0.5, 0.5, 0}),
      cosine_window("ai.onnx.HammingWindow", "25/46 - 21/46 cos.", {25.0 / 46, 21.0 / 46, 0}),
      cosine_window("ai.onnx.BlackmanWindow", "0.42 - 0.5 cos + 0.08 cos of twice the angle.",
                    {0.42, 0.5, 0.08})};
}

}  // namespace wgops::ops
