// Random products, convolutions, reductions and attentions, of the kinds that models hold.
#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "harness/sweep_draws.hpp"

namespace wgops::harness {
namespace {

DType draw_float(Random& random) { return random.pick({DType::float32, DType::float16}); }

std::int64_t draw_between(Random& random, double low, double high) {
  return draw_extent(random, random.log_uniform(low, high));
}

Problem draw_matmul(Random& random, double /*bytes*/) {
  const DType dtype = draw_float(random);
  const double kind = random.fraction();
  const bool few_rows = kind < 0.2;
  const bool batched = kind > 0.8;
  const std::int64_t m =
      few_rows ? random.pick({1, 1, 1, 2, 3, 4, 8}) : draw_between(random, 32, batched ? 1024 : 8192);
  const std::int64_t k = batched ? draw_between(random, 32, 1024) : draw_between(random, 128, 12288);
  const std::int64_t n =
      batched ? draw_between(random, 32, 1024) : draw_between(random, 64, few_rows ? 65536 : 12288);
  Shape a{m, k};
  Shape b{k, n};
  if (batched) {
    a.insert(a.begin(), draw_between(random, 2, 256));
    if (random.chance(0.75)) b.insert(b.begin(), a[0]);
  }
  return {{.inputs = {{dtype, a}, {dtype, b}}}, "by_" + spell(b)};
}

struct Channels {
  std::int64_t in, out, groups;
};

Channels draw_channels(Random& random, double most) {
  const double kind = random.fraction();
  const std::int64_t in = draw_between(random, 16, most);
  if (kind < 0.15) return {in, in, in};
  if (kind < 0.3) {
    const std::int64_t groups = random.pick({2, 3, 4, 8, 32});
    const std::int64_t each = std::max<std::int64_t>(in / groups, 2);
    return {groups * each, groups * each * random.pick({1, 1, 2}), groups};
  }
  if (kind < 0.37) return {random.pick({1, 3, 3, 4}), draw_between(random, 16, 128), 1};
  if (kind < 0.42) return {in, random.pick({1, 3, 3, 4}), 1};
  return {in, draw_extent(random, static_cast<double>(in) * random.log_uniform(0.25, 4)), 1};
}

Problem draw_conv(Random& random, double /*bytes*/) {
  const DType dtype = draw_float(random);
  const std::size_t rank = random.pick({1, 2, 2, 2, 2, 3});
  const auto [in, out, groups] = draw_channels(random, rank == 3 ? 128 : 1024);
  const std::int64_t kernel = rank == 1      ? random.pick({3, 3, 5, 7, 11})
                              : rank == 3    ? 3
                              : groups == in ? random.pick({3, 3, 5, 7})
                                             : random.pick({1, 1, 3, 3, 3, 3, 5, 7});
  const std::int64_t stride = random.pick({1, 1, 1, 2});
  const std::int64_t dilation = stride == 1 && kernel > 1 ? random.pick({1, 1, 1, 1, 2, 3}) : 1;
  const std::int64_t pad = random.chance(0.85) ? kernel / 2 * dilation : 0;
  const double side =
      rank == 1 ? random.log_uniform(500, 50000) : random.log_uniform(7, rank == 2 ? 512 : 96);
  Shape x{random.pick({1, 1, 1, 2, 3, 4, 8, 16, 32}), in};
  Shape w{out, in / groups};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    x.push_back(std::max(draw_between(random, 0.8 * side, 1.25 * side), kernel * dilation));
    w.push_back(kernel);
  }
  return {{.inputs = {{dtype, x}, {dtype, w}, {dtype, {out}}},
           .attributes = {{"strides", Ints(rank, stride)},
                          {"dilations", Ints(rank, dilation)},
                          {"pads", Ints(2 * rank, pad)},
                          {"group", groups}}},
          fmt::format("by_{}_g{}_s{}_d{}_p{}", spell(w), groups, stride, dilation, pad)};
}

Problem draw_reduce(Random& random, double bytes) {
  const DType dtype = draw_float(random);
  const Shape shape = draw_shape(random, random.pick({1, 2, 2, 3, 3, 4, 4}), bytes / size_of(dtype));
  Ints axes;
  while (axes.empty()) {
    for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (random.chance(0.4)) axes.push_back(axis);
    }
  }
  return {{.inputs = {{dtype, shape}}, .attributes = {{"axes", axes}}},
          fmt::format("axes{}", fmt::join(axes, ""))};
}

Problem draw_softmax(Random& random, double bytes) {
  const DType dtype = draw_float(random);
  const bool last = random.chance(0.7);
  const std::int64_t length = last ? draw_between(random, 8, 131072) : draw_between(random, 2, 1024);
  Shape shape = draw_shape(random, last ? 1 : 2, bytes / 2 / size_of(dtype) / static_cast<double>(length));
  shape.insert(shape.begin() + 1, length);
  return {{.inputs = {{dtype, shape}}, .attributes = {{"axis", std::int64_t{1}}}}, ""};
}

Problem draw_layer_norm(Random& random, double bytes) {
  const DType dtype = draw_float(random);
  const std::int64_t length = draw_between(random, 32, 16384);
  const Shape shape{draw_extent(random, bytes / 2 / size_of(dtype) / static_cast<double>(length)), length};
  return {{.inputs = {{dtype, shape}, {dtype, {length}}, {dtype, {length}}}}, ""};
}

Problem draw_attention(Random& random, double /*bytes*/) {
  const DType dtype = draw_float(random);
  const std::int64_t batch = random.pick({1, 1, 1, 2, 3, 4, 8, 16});
  const std::int64_t sharing = random.pick({1, 1, 1, 2, 3, 4, 8});
  const std::int64_t key_heads =
      sharing == 1 ? random.pick({4, 6, 8, 12, 16, 32}) : random.pick({1, 2, 4, 8});
  const std::int64_t size = random.pick({32, 40, 64, 64, 64, 80, 96, 128, 128});
  const double kind = random.fraction();
  const bool decodes = kind < 0.2;
  const bool crosses = kind > 0.85;
  const std::int64_t keys = decodes ? draw_between(random, 512, 32768) : draw_between(random, 64, 4096);
  const std::int64_t queries = decodes ? 1 : crosses ? draw_between(random, 64, 4096) : keys;
  const bool causal = !decodes && !crosses && random.chance(0.45);
  const TensorSpec k{dtype, {batch, key_heads, keys, size}};
  return {{.inputs = {{dtype, {batch, key_heads * sharing, queries, size}}, k, k},
           .attributes = {{"is_causal", std::int64_t{causal}}}},
          fmt::format("on_{}{}", spell(k.shape), causal ? "_causal" : "")};
}

}  // namespace

Generator generator_of_sums(std::string_view op) {
  const std::map<std::string_view, Generator> generators{
      {"Attention", draw_attention}, {"Conv", draw_conv},        {"LayerNormalization", draw_layer_norm},
      {"LogSoftmax", draw_softmax},  {"MatMul", draw_matmul},    {"ReduceMax", draw_reduce},
      {"ReduceMean", draw_reduce},   {"ReduceMin", draw_reduce}, {"ReduceSum", draw_reduce},
      {"Softmax", draw_softmax}};
  const auto found = generators.find(op);
  return found == generators.end() ? nullptr : found->second;
}

}  // namespace wgops::harness
