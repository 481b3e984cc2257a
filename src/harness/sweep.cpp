#include "harness/sweep.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/fail.hpp"
#include "harness/flops.hpp"
#include "harness/sweep_steps.hpp"
#include "harness/workload.hpp"
#include "ops/operator.hpp"

namespace wgops::harness {
namespace {

DType draw_width(Random& random) {
  return random.pick({DType::uint8, DType::float16, DType::float32, DType::int64});
}

Problem draw_transpose(Random& random, double bytes) {
  const DType dtype = draw_width(random);
  const std::int64_t rank = random.pick({2, 3, 3, 4, 4, 5, 6});
  const Shape shape = draw_shape(random, rank, bytes / 2 / size_of(dtype));
  Ints perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  while (std::ranges::is_sorted(perm)) {
    for (std::int64_t i = 1; i < rank; ++i) std::swap(perm[i], perm[random.between(0, i)]);
  }
  return {{.inputs = {{dtype, shape}}, .attributes = {{"perm", perm}}},
          fmt::format("perm{}", fmt::join(perm, ""))};
}

Problem draw_tile(Random& random, double bytes) {
  const DType dtype = draw_width(random);
  Ints repeats(random.pick({1, 2, 2, 3, 3, 4, 4, 5}), 1);
  double copies = 1;
  while (copies == 1) {
    for (std::int64_t& count : repeats) {
      count = random.chance(0.5) ? 1 : random.chance(0.8) ? random.between(2, 5) : random.between(6, 64);
      copies *= static_cast<double>(count);
    }
  }
  Shape shape = draw_shape(random, std::ssize(repeats), bytes / (1 + copies) / size_of(dtype));
  // Repeating an axis of one element is a broadcast.
  if (const std::int64_t axis = random.between(0, std::ssize(shape) - 1);
      shape.size() > 1 && random.chance(0.2)) {
    shape[(axis + 1) % std::ssize(shape)] *= std::exchange(shape[axis], 1);
  }
  return {{.inputs = {{dtype, shape}}, .attributes = {{"repeats", repeats}}}, "by_" + spell(repeats)};
}

Problem draw_where(Random& random, double bytes) {
  const DType dtype = draw_width(random);
  const Shape shape = draw_shape(random, random.pick({1, 2, 3, 3, 4, 4, 5}), bytes / 2 / size_of(dtype));
  const Shape condition = draw_broadcast(random, shape);
  const Shape x = draw_broadcast(random, shape);
  const Shape y = draw_broadcast(random, shape);
  return {{.inputs = {{DType::boolean, condition}, {dtype, x}, {dtype, y}}},
          fmt::format("else_{}_if_{}", spell(y), spell(condition))};
}

Problem draw_bias_add(Random& random, double bytes) {
  const DType dtype = random.pick({DType::float32, DType::float16, DType::bfloat16});
  const std::int64_t channels =
      random.chance(0.3) ? random.between(1, 7) : draw_extent(random, random.log_uniform(8, 16384));
  const std::int64_t batch = random.between(1, 8);
  const double rows = bytes / 3 / size_of(dtype) / static_cast<double>(batch * channels);
  const TensorSpec x{dtype, {batch, draw_extent(random, rows), channels}};
  return {{.inputs = {x, {dtype, {channels}}, x}}, ""};
}

/// Of output to input, for each resized axis.
std::vector<double> draw_ratios(Random& random, std::size_t axes, bool antialias) {
  const double reach = axes == 3 ? 2.5 : 4;
  const double common =
      antialias ? random.log_uniform(1 / (2.5 * reach), 0.9) : random.log_uniform(1 / reach, reach);
  std::vector<double> ratios(axes,
                             !antialias && random.chance(0.15) ? random.pick({0.5, 2.0, 2.0, 3.0}) : common);
  if (ratios[0] == common) {
    for (double& ratio : ratios) ratio *= random.log_uniform(0.75, 1.33);
  }
  return ratios;
}

Problem draw_resize(Random& random, double bytes) {
  const std::string mode = random.pick({"nearest", "linear", "linear", "cubic"});
  const bool antialias = mode != "nearest" && random.chance(0.25);
  const DType usual = random.pick({DType::float32, DType::float16, DType::uint8});
  const DType rare = mode == "nearest"
                         ? random.pick({DType::int64, DType::int32, DType::int16})
                         : random.pick({DType::bfloat16, DType::int8, DType::uint16, DType::int16});
  const DType dtype = random.chance(0.85) ? usual : rare;
  const std::string coordinates = random.pick(
      {"half_pixel", "half_pixel", "half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel"});
  const bool channels_last = random.chance(0.5);
  const std::int64_t channels =
      random.chance(0.55) ? random.pick({1, 2, 3, 3, 3, 4}) : draw_extent(random, random.log_uniform(5, 256));
  const std::int64_t batch = random.pick({1, 1, 1, 2, 3, 4, 8});
  const std::vector<double> ratios = draw_ratios(random, random.chance(0.12) ? 3 : 2, antialias);

  const double growth = std::accumulate(ratios.begin(), ratios.end(), 1.0, std::multiplies<>());
  const double points = bytes / (1 + growth) / size_of(dtype) / static_cast<double>(batch * channels);
  const double side = std::pow(points, 1 / static_cast<double>(ratios.size()));
  Shape shape{batch};
  Ints sizes{batch};
  for (const double ratio : ratios) {
    shape.push_back(draw_extent(random, side * random.log_uniform(0.7, 1.4)));
    sizes.push_back(std::max<std::int64_t>(std::llround(static_cast<double>(shape.back()) * ratio), 1));
  }
  for (Shape* extents : {&shape, &sizes})
    extents->insert(channels_last ? extents->end() : extents->begin() + 1, channels);
  return {{.inputs = {{dtype, shape}},
           .attributes = {{"sizes", sizes},
                          {"mode", mode},
                          {"antialias", std::int64_t{antialias}},
                          {"coordinate_transformation_mode", coordinates}}},
          fmt::format("to_{}_{}{}{}", spell(sizes), mode, antialias ? "_antialias" : "",
                      coordinates == "half_pixel" ? "" : "_" + coordinates)};
}

Problem draw_problem(std::string_view op, Random& random, double bytes) {
  const std::map<std::string_view, Generator> generators{
      {"BiasAdd", draw_bias_add}, {cases::kGraphOp, draw_graph}, {"Resize", draw_resize},
      {"Tile", draw_tile},        {"Transpose", draw_transpose}, {"Where", draw_where}};
  if (const Generator generator = generator_of_sums(op)) return generator(random, bytes);
  const auto found = generators.find(op);
  return found != generators.end() ? found->second(random, bytes) : draw_memory_bound(op, random, bytes);
}

bool has_sweep_size(const Request& request) {
  const std::uint64_t bytes = bytes_moved(request);
  const double flops = request.op == cases::kGraphOp ? 0 : flops_of(request);
  return bytes <= kSweepMaxBytes && flops <= kSweepMaxFlops &&
         (bytes >= kSweepMinBytes || flops >= kSweepMinFlops);
}

}  // namespace

std::string_view sweep_name(std::string_view op) {
  return op == cases::kGraphOp || op == "graph" ? cases::kGraphOp : ops::get_operator(op).name();
}

std::vector<cases::Case> sweep_cases(std::string_view op, std::uint64_t seed, std::size_t count) {
  op = sweep_name(op);
  Random random(seed);
  std::vector<cases::Case> all;
  while (all.size() < count) {
    auto [request, detail, network] =
        draw_problem(op, random, random.log_uniform(kSweepMinBytes, kSweepMaxBytes));
    request.op = network ? op : ops::get_operator(op).id;
    if (!network) request.outputs = infer_outputs(request);
    if (!has_sweep_size(request)) continue;
    const TensorSpec& data = request.inputs[op == "Where" ? 1 : 0];
    std::string name = fmt::format("{}_{}{}{}", dtype_name(data.dtype), spell(data.shape),
                                   detail.empty() ? "" : "_", detail);
    if (std::ranges::count(all, name, &cases::Case::name) > 0) continue;
    all.push_back(cases::make_case(std::move(name), std::move(request), seed, network));
    all.back().file = fmt::format("sweep with seed {}", seed);
  }
  return all;
}

}  // namespace wgops::harness
