#include "kernels/random_request.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/dtype.hpp"
#include "kernels/view.hpp"

namespace wgops::test {

using kernels::volume;

std::int64_t setting(const char* name, std::int64_t fallback) {
  const char* text = std::getenv(name);
  return text == nullptr ? fallback : std::stoll(text);
}

DType random_dtype(Random& random) {
  // Narrow elements have the most paths of their own.
  if (random.one_in(2)) return random.pick({DType::uint8, DType::float16});
  return all_dtypes()[random.between(0, std::ssize(all_dtypes()) - 1)];
}

Shape random_shape(Random& random, std::int64_t rank, std::int64_t elements) {
  const bool aligned = random.one_in(3);
  Shape shape(rank, 1);
  for (const std::int64_t axis : random.order(rank)) {
    const std::int64_t room = std::max<std::int64_t>(elements / volume(shape), 1);
    const std::int64_t extent = aligned
                                    ? random.pick<std::int64_t>({2, 3, 4, 16, 16, 32, 48, 64, 272})
                                    : random.between(1, random.pick<std::int64_t>({3, 3, 9, 40, 300, 2000}));
    shape[axis] = extent <= room ? extent : random.between(1, room);
  }
  return shape;
}

Shape random_filled_shape(Random& random, std::int64_t rank, std::int64_t elements) {
  Shape shape = random_shape(random, rank, elements);
  shape[random.between(0, rank - 1)] *= elements / volume(shape);
  return shape;
}

bool is_one_of(std::string_view op, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, op) > 0;
}

namespace {

std::int64_t random_rank(Random& random) {
  return random.one_in(4) ? random.between(0, 8) : random.between(2, 4);
}

Request transpose(Random& random, std::int64_t elements) {
  const std::int64_t rank = random_rank(random);
  return {"Transpose",
          {{random_dtype(random), random_shape(random, rank, elements)}},
          {{"perm", random.order(rank)}}};
}

Request tile(Random& random, std::int64_t elements) {
  const Shape shape = random_shape(random, random_rank(random), elements / 16);
  Ints repeats(shape.size(), 1);
  for (const std::int64_t axis : random.order(std::ssize(shape))) {
    const std::int64_t count = random.pick<std::int64_t>({1, 1, 2, 3, 4, 5, 19});
    if (volume(shape) * volume(repeats) * count <= elements) repeats[axis] = count;
  }
  return {"Tile", {{random_dtype(random), shape}}, {{"repeats", repeats}}};
}

Request where(Random& random, std::int64_t elements) {
  const Shape shape = random_shape(random, random_rank(random), elements);
  const auto operand = [&](DType dtype) {
    TensorSpec spec{dtype, shape};
    if (random.one_in(4)) return spec;
    for (std::int64_t& extent : spec.shape) extent = random.one_in(2) ? 1 : extent;
    if (random.one_in(4))
      spec.shape.erase(spec.shape.begin(), spec.shape.begin() + random.between(0, std::ssize(shape)));
    return spec;
  };
  const DType dtype = random_dtype(random);
  return {"Where", {operand(DType::boolean), operand(dtype), operand(dtype)}};
}

Request bias_add(Random& random, std::int64_t elements) {
  const TensorSpec x{random.pick({DType::float32, DType::float16, DType::bfloat16}),
                     random_shape(random, random.between(1, 4), elements)};
  return {"BiasAdd", {x, {x.dtype, {x.shape.back()}}, x}};
}

Attributes resize_settings(Random& random, const std::string& mode) {
  Attributes attributes{
      {"mode", mode},
      {"coordinate_transformation_mode",
       random.pick({"half_pixel", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                    "asymmetric", "tf_crop_and_resize", "tf_crop_and_resize", "tf_half_pixel_for_nn"})},
      {"nearest_mode", random.pick({"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "legacy"})},
      {"exclude_outside", random.between(0, 1)},
      {"cubic_coeff_a", random.pick({-0.75, -0.5})},
      {"extrapolation_value", random.pick({0.0, -3.5, 77.0})},
      {"integer_rounding", random.pick({"half_to_even", "half_to_even", "truncate"})}};
  if (mode != "nearest") attributes["antialias"] = random.between(0, 1);
  return attributes;
}

Request resize(Random& random, std::int64_t elements) {
  const std::string mode = random.pick({"nearest", "linear", "cubic"});
  const DType dtype =
      mode == "nearest" ? random_dtype(random)
                        : random.pick({DType::float32, DType::float32, DType::float16, DType::bfloat16,
                                       DType::uint8, DType::uint8, DType::int8, DType::uint16, DType::int16});
  const Shape shape = random_shape(random, random.between(1, 5), elements / 2);
  Ints axes = random.order(std::ssize(shape));
  axes.resize(std::min(random.pick<std::size_t>({1, 2, 2, 2, 3, 4}), axes.size()));

  Ints sizes;
  Floats scales;
  Floats roi(2 * axes.size());
  std::int64_t total = volume(shape);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t in = shape[axes[i]];
    const std::int64_t most = std::max<std::int64_t>(in * elements / total, 1);
    const std::int64_t out =
        random.pick({2 * in, in / 2, in / 9, random.between(1, in), random.between(in, 4 * in)});
    sizes.push_back(std::clamp<std::int64_t>(out, 1, most));
    scales.push_back((static_cast<double>(sizes.back()) + random.pick({0.05, 0.6})) /
                     static_cast<double>(in));
    total = total / in * sizes.back();
    roi[i] = random.pick({0.0, 0.0, -0.2, 0.25, 0.9});
    roi[i + axes.size()] = random.pick({1.0, 1.0, 1.3, 0.6, 0.1});
  }
  Request request{"Resize", {{dtype, shape}}, resize_settings(random, mode)};
  request.attributes["axes"] = axes;
  request.attributes["roi"] = roi;
  if (random.one_in(3)) {
    request.attributes["scales"] = scales;
  } else {
    request.attributes["sizes"] = sizes;
    if (random.one_in(8)) request.attributes["keep_aspect_ratio_policy"] = "not_larger";
  }
  return request;
}

}  // namespace

Ints Random::order(std::int64_t count) {
  Ints items(count);
  std::iota(items.begin(), items.end(), 0);
  for (std::int64_t i = 1; i < count; ++i) std::swap(items[i], items[between(0, i)]);
  return items;
}

Request random_request(std::string_view op, Random& random, std::int64_t elements) {
  if (op == "Transpose") return transpose(random, elements);
  if (op == "Tile") return tile(random, elements);
  if (op == "Where") return where(random, elements);
  return op == "BiasAdd" ? bias_add(random, elements) : resize(random, elements);
}

}  // namespace wgops::test
