#include "kernels/random_sums.hpp"

#include <algorithm>

#include "core/dtype.hpp"
#include "kernels/view.hpp"

namespace wgops::test {
namespace {

/// Gives a request, which has its first input, the rest. False if that input does not suit the operator.
using Completion = bool (*)(Request&, Random&, std::int64_t elements);

bool is_gpu_float(DType dtype) { return is_float(dtype) && dtype != DType::float64; }

std::int64_t random_axis(Random& random, const Shape& shape) {
  return random.one_in(2) ? -1 : random.between(-std::ssize(shape), std::ssize(shape) - 1);
}

Shape with_some_ones(Random& random, Shape shape) {
  for (std::int64_t& extent : shape) extent = random.one_in(2) ? 1 : extent;
  shape.erase(shape.begin(), shape.begin() + (random.one_in(2) ? random.between(0, std::ssize(shape)) : 0));
  return shape;
}

bool multiplies(DType dtype) { return is_gpu_float(dtype) || (is_integer(dtype) && dtype_size(dtype) >= 4); }

/// So many columns keep the other factor and the result near `elements`.
std::int64_t random_columns(Random& random, const Shape& a, std::int64_t depth, std::int64_t elements) {
  const std::int64_t rows = kernels::volume(a) / std::max<std::int64_t>(depth, 1);
  return random_extent(random, 2 * elements / std::max({rows, depth, std::int64_t{1}}));
}

bool complete_matmul(Request& request, Random& random, std::int64_t elements) {
  const TensorSpec a = request.inputs[0];
  const Shape batch(a.shape.begin(), a.shape.end() - std::min<std::int64_t>(2, std::ssize(a.shape)));
  Shape b = random.one_in(2) ? batch : with_some_ones(random, batch);
  if (random.one_in(8)) b.insert(b.begin(), b.size() == batch.size() ? 2 : 1);
  const std::int64_t matrices = std::max<std::int64_t>(kernels::volume(b), 1);
  const std::int64_t room = 2 * elements / matrices / std::max<std::int64_t>(a.shape.back(), 1);
  b.insert(b.end(),
           {a.shape.back(), std::min(random_columns(random, a.shape, a.shape.back(), elements), room + 1)});
  request.inputs.push_back({a.dtype, random.one_in(12) ? Shape{a.shape.back()} : b});
  return multiplies(a.dtype);
}

bool complete_gemm(Request& request, Random& random, std::int64_t elements) {
  const TensorSpec a = request.inputs[0];
  if (a.shape.size() != 2) return false;
  const std::int64_t turn_a = random.between(0, 1);
  const std::int64_t turn_b = random.between(0, 1);
  const std::int64_t depth = a.shape[1 - turn_a];
  const std::int64_t columns = random_columns(random, a.shape, depth, elements);
  request.inputs.push_back({a.dtype, turn_b != 0 ? Shape{columns, depth} : Shape{depth, columns}});
  if (!random.one_in(4))
    request.inputs.push_back({a.dtype, with_some_ones(random, {a.shape[turn_a], columns})});
  const double fraction = is_float(a.dtype) ? 0.35 : 3;
  request.attributes = {{"transA", turn_a},
                        {"transB", turn_b},
                        {"alpha", random.pick({1.0, 1.0, -2.0, fraction})},
                        {"beta", random.pick({1.0, 1.0, 0.0, fraction})}};
  return multiplies(a.dtype);
}

bool complete_reduce(Request& request, Random& random, std::int64_t /*elements*/) {
  const auto& [dtype, shape] = request.inputs[0];
  Ints axes = random.order(std::ssize(shape));
  axes.resize(random.one_in(2) ? 1 : random.between(0, std::ssize(shape)));
  for (std::int64_t& axis : axes) axis -= random.one_in(3) ? std::ssize(shape) : 0;
  request.attributes = {{"keepdims", random.between(0, 1)},
                        {"noop_with_empty_axes", random.pick<std::int64_t>({0, 0, 1})}};
  if (!axes.empty()) request.attributes["axes"] = axes;
  if (is_one_of(request.op, {"ReduceMax", "ReduceMin"})) return dtype != DType::float64;
  // These sum integers in 64 bits and go on in float32, which the ends of a wide range would overflow.
  const bool goes_on = is_one_of(request.op, {"ReduceL2", "ReduceLogSum", "ReduceLogSumExp"});
  return is_gpu_float(dtype) || (is_integer(dtype) && (!goes_on || dtype_size(dtype) < 4));
}

bool complete_along_axis(Request& request, Random& random, std::int64_t /*elements*/) {
  const auto& [dtype, shape] = request.inputs[0];
  const std::int64_t axis = random_axis(random, shape);
  request.attributes = {{"axis", axis}};
  if (request.op.ends_with("Softmax")) {
    request.attributes["coerce_2d"] = random.pick<std::int64_t>({0, 0, 1});
    return is_gpu_float(dtype);
  }
  if (request.op == "CumSum") {
    request.attributes.insert({{"exclusive", random.between(0, 1)}, {"reverse", random.between(0, 1)}});
    return multiplies(dtype);
  }
  request.attributes.insert(
      {{"keepdims", random.between(0, 1)}, {"select_last_index", random.between(0, 1)}});
  return (is_gpu_float(dtype) || is_integer(dtype)) && shape[axis < 0 ? axis + std::ssize(shape) : axis] > 0;
}

bool complete_layer_norm(Request& request, Random& random, std::int64_t /*elements*/) {
  const TensorSpec x = request.inputs[0];
  const std::int64_t axis = random_axis(random, x.shape);
  const Shape row((axis < 0 ? x.shape.end() : x.shape.begin()) + axis, x.shape.end());
  const bool centred = request.op == "LayerNormalization";
  for (std::int64_t count = centred && !random.one_in(4) ? 2 : 1; count > 0; --count)
    request.inputs.push_back({x.dtype, random.one_in(4) ? with_some_ones(random, x.shape) : row});
  request.attributes = {{"axis", axis}, {"epsilon", random.pick({1e-5, 1e-12, 0.1})}};
  if (centred && random.one_in(4)) request.attributes["num_outputs"] = random.between(2, 3);
  return is_gpu_float(x.dtype) && kernels::volume(row) > 0;
}

bool complete_by_channel(Request& request, Random& random, std::int64_t /*elements*/) {
  const TensorSpec x = request.inputs[0];
  if (x.shape.size() < (request.op == "BatchNormalization" ? 2 : 3) || x.shape[1] == 0) return false;
  const std::int64_t channels = x.shape[1];
  if (request.op.ends_with("Normalization"))
    request.inputs.resize(request.op == "BatchNormalization" ? 5 : 3, {x.dtype, {channels}});
  if (request.op == "GroupNormalization") {
    std::int64_t groups = random.between(1, std::min<std::int64_t>(channels, 32));
    while (channels % groups != 0) --groups;
    request.attributes["num_groups"] = groups;
  }
  if (request.op == "LRN")
    request.attributes = {{"size", random.between(1, 6)},
                          {"alpha", random.pick({1e-4, 0.5})},
                          {"beta", random.pick({0.75, 0.5, 1.0})},
                          {"bias", random.pick({1.0, 2.0})}};
  if (request.op == "GlobalLpPool") request.attributes["p"] = random.between(1, 3);
  return is_gpu_float(x.dtype);
}

/// Sets the attributes that every window has, such that it fits the input. Returns the kernel's shape.
Ints draw_window(Request& request, Random& random, bool pools) {
  const Shape& shape = request.inputs[0].shape;
  const std::size_t rank = shape.size() - 2;
  const bool alike = random.one_in(2);
  const bool automatic = random.one_in(5);
  const bool transposed = request.op == "ConvTranspose";
  Ints kernel(rank);
  Ints strides(rank);
  Ints dilations(rank);
  Ints pads(2 * rank);
  for (std::size_t i = 0; i < rank; ++i) {
    const bool copies = alike && i > 0;
    kernel[i] = copies ? kernel[0] : random.pick({1, 2, 3, 3, 3, 4, rank < 3 ? 5 : 3, rank < 3 ? 7 : 1});
    strides[i] = copies ? strides[0] : random.pick({1, 1, 1, 2, 2, rank < 3 ? 3 : 1});
    dilations[i] = copies ? dilations[0] : random.pick({1, 1, 1, 1, 2, 3});
    // Each window of a pool then holds an element, and a transposed one leaves an output.
    if ((pools || automatic || transposed) && (kernel[i] - 1) * dilations[i] >= shape[i + 2])
      kernel[i] = dilations[i] = 1;
    const std::int64_t reach = (kernel[i] - 1) * dilations[i] + 1;
    for (const std::size_t side : {i, rank + i})
      pads[side] = alike ? (kernel[i] - 1) / 2 : random.between(0, kernel[i] - (pools || transposed ? 1 : 0));
    pads[rank + i] += std::max<std::int64_t>(reach - shape[i + 2] - pads[i] - pads[rank + i], 0);
  }
  request.attributes = {{"strides", strides}, {"dilations", dilations}};
  if (pools || random.one_in(2)) request.attributes["kernel_shape"] = kernel;
  if (automatic) {
    request.attributes["auto_pad"] = random.pick({"VALID", "SAME_UPPER", "SAME_LOWER"});
  } else {
    request.attributes["pads"] = pads;
    if (pools) request.attributes["ceil_mode"] = random.between(0, 1);
    for (std::int64_t& stride : strides) stride = random.between(0, stride - 1);
    if (transposed) request.attributes["output_padding"] = strides;
  }
  return kernel;
}

bool has_planes(const Shape& shape) {
  return shape.size() >= 3 && shape.size() <= 5 && std::count(shape.begin() + 1, shape.end(), 0) == 0;
}

bool complete_conv(Request& request, Random& random, std::int64_t elements) {
  const TensorSpec x = request.inputs[0];
  if (!has_planes(x.shape)) return false;
  const std::int64_t channels = x.shape[1];
  std::int64_t groups = random.pick<std::int64_t>({1, 1, 1, channels, random.between(2, 8)});
  while (channels % groups != 0) --groups;
  Shape w = draw_window(request, random, false);
  const std::int64_t places =
      std::max(kernels::volume(x.shape) / channels, channels / groups * kernels::volume(w));
  const std::int64_t each =
      groups == channels && !random.one_in(4)
          ? 1
          : random_extent(random, std::min<std::int64_t>(elements / places, 160) / groups);
  if (request.op == "Conv") {
    w.insert(w.begin(), {groups * each, channels / groups});
  } else {
    w.insert(w.begin(), {channels, each});
  }
  request.attributes["group"] = groups;
  request.inputs.push_back({x.dtype, w});
  if (!random.one_in(3)) request.inputs.push_back({x.dtype, {groups * each}});
  return is_gpu_float(x.dtype);
}

bool complete_pool(Request& request, Random& random, std::int64_t /*elements*/) {
  const auto& [dtype, shape] = request.inputs[0];
  if (!has_planes(shape)) return false;
  draw_window(request, random, true);
  if (request.op == "AveragePool") request.attributes["count_include_pad"] = random.between(0, 1);
  if (request.op == "LpPool") request.attributes["p"] = random.between(1, 3);
  if (request.op != "MaxPool") return is_gpu_float(dtype);
  if (random.one_in(3))
    request.attributes.insert({{"num_outputs", std::int64_t{2}}, {"storage_order", random.between(0, 1)}});
  return is_gpu_float(dtype) || dtype == DType::int8 || dtype == DType::uint8;
}

std::int64_t random_divisor(Random& random, std::int64_t number, std::int64_t most) {
  std::int64_t divisor = random.between(1, most);
  while (number % divisor != 0) --divisor;
  return divisor;
}

bool complete_attention(Request& request, Random& random, std::int64_t elements) {
  const TensorSpec q = request.inputs[0];
  const bool onnx = request.op == "Attention";
  const bool split = q.shape.size() == 4;
  if (!(q.shape.size() == 3 || (split && onnx)) || q.elements() == 0 || !is_gpu_float(q.dtype)) return false;
  const std::int64_t batch = q.shape[0];
  const std::int64_t queries = q.shape[split ? 2 : 1];
  const std::int64_t heads = split ? q.shape[1] : random_divisor(random, q.shape[2], 4);
  const std::int64_t size = split ? q.shape[3] : q.shape[2] / heads;
  const std::int64_t key_heads = onnx && random.one_in(2) ? random_divisor(random, heads, 4) : heads;
  const std::int64_t room =
      std::min(2 * elements / (batch * heads * size), 8 * elements / (batch * heads * queries));
  const std::int64_t keys = queries <= room && random.one_in(2) ? queries
                            : random.one_in(4)                  ? std::max<std::int64_t>(room, 1)
                                                                : random_extent(random, room);
  const std::int64_t past = random.one_in(3) ? random_extent(random, room) : 0;
  const std::int64_t value_size = random.one_in(3) ? random_extent(random, 2 * size) : size;
  for (const std::int64_t width : {size, value_size})
    request.inputs.push_back(
        {q.dtype, split ? Shape{batch, key_heads, keys, width} : Shape{batch, keys, key_heads * width}});

  const auto give = [&](std::size_t position, TensorSpec spec) {
    request.inputs.resize(position, {q.dtype, {0}});
    request.inputs.push_back(std::move(spec));
  };
  const Shape mask{random.pick<std::int64_t>({1, batch}), random.pick<std::int64_t>({1, heads}), queries,
                   past + keys};
  if (onnx) {
    const Shape shape = random.pick<Shape>({mask, {queries, past + keys}, {batch, 1, 1, past + keys}});
    if (random.one_in(2)) give(3, {random.pick({q.dtype, DType::boolean}), shape});
    if (!split) request.attributes = {{"q_num_heads", heads}, {"kv_num_heads", key_heads}};
    if (random.one_in(5)) request.attributes["softcap"] = 1.5;
    request.attributes["qk_matmul_output_mode"] = random.between(0, 3);
  } else {
    if (random.one_in(3)) give(3, {q.dtype, {heads * (2 * size + value_size)}});
    if (random.one_in(3))
      give(4, {DType::int32,
               random.pick<Shape>({{batch}, {batch, past + keys}, {batch, queries, past + keys}})});
    if (random.one_in(3)) give(5, {q.dtype, mask});
    request.attributes["num_heads"] = heads;
  }
  if (past > 0) {
    give(onnx ? 4 : 6, {q.dtype, {batch, key_heads, past, size}});
    give(onnx ? 5 : 7, {q.dtype, {batch, key_heads, past, value_size}});
  } else if (onnx && random.one_in(5)) {
    give(6, {DType::int64, {batch}});
  }
  if (past > 0 && !random.one_in(3)) request.attributes["num_outputs"] = random.between(3, onnx ? 4 : 3);
  if (random.one_in(4)) request.attributes["scale"] = 0.3;
  request.attributes[onnx ? "is_causal" : "unidirectional"] = random.between(0, 1);
  return true;
}

Completion completion_of(std::string_view op) {
  if (op == "MatMul") return complete_matmul;
  if (op == "Gemm") return complete_gemm;
  if (op.starts_with("Reduce")) return complete_reduce;
  if (op.starts_with("Arg") || op.ends_with("Softmax") || op == "CumSum") return complete_along_axis;
  if (is_one_of(op, {"LayerNormalization", "RMSNormalization"})) return complete_layer_norm;
  if (op.starts_with("Conv")) return complete_conv;
  if (op.ends_with("Pool") && !op.starts_with("Global")) return complete_pool;
  return op.ends_with("Attention") ? complete_attention : complete_by_channel;
}

/// Shapes as models have them, which reach the fast variants more often than any shape does.
Shape usual_shape(Completion completion, Random& random, std::int64_t elements) {
  Shape shape;
  const auto add = [&](std::int64_t extent) {
    shape.push_back(std::clamp<std::int64_t>(elements / kernels::volume(shape), 1, extent));
  };
  if (completion == complete_attention) {
    const std::int64_t size = random.pick({8, 16, 32, 40, 64, 64, 80, 128, 5, 33});
    shape = {size, random.between(1, 2), random.between(1, 4)};
    add(random.one_in(4) ? 1 : random_extent(random, 300));
    return random.one_in(2) ? Shape{shape[1], shape[2], shape[3], size}
                            : Shape{shape[1], shape[3], shape[2] * size};
  }
  if (completion == complete_conv || completion == complete_pool) {
    shape = {random.between(1, 3)};
    add(random_extent(random, 80));
    for (std::int64_t rank = random.pick({1, 2, 2, 2, 3}); rank > 0; --rank)
      add(random.between(3, rank == 1 ? 70 : 20));
    return shape;
  }
  // Many short rows, a few long ones, or a square.
  add(random.pick(
          {random.between(1, 8), random_extent(random, elements / 8), elements / random.between(3, 200)}) +
      1);
  add(random.one_in(2) ? elements : random_extent(random, elements));
  if (random.one_in(2)) std::ranges::reverse(shape);
  return shape;
}

}  // namespace

std::int64_t random_extent(Random& random, std::int64_t most) {
  const std::int64_t round = random.pick({4, 8, 16, 32, 64, 128, 256});
  const std::int64_t extent = random.pick({random.between(1, 5), round, round, round + random.between(-1, 1),
                                           random.between(1, std::clamp<std::int64_t>(most, 1, 400))});
  return extent <= most ? extent : random.between(1, std::max<std::int64_t>(most, 1));
}

std::optional<Request> random_sum_request_on(std::string_view op, const TensorSpec& x, Random& random,
                                             std::int64_t elements) {
  Request request{std::string(op), {x}};
  if (x.shape.empty() || !completion_of(op)(request, random, elements)) return {};
  return request;
}

Request random_sum_request(std::string_view op, Random& random, std::int64_t elements) {
  while (true) {
    const DType dtype =
        random.one_in(2) ? random.pick({DType::float32, DType::float16}) : random_dtype(random);
    Shape shape = random.one_in(3) ? random_filled_shape(random, random.between(1, 5), elements)
                                   : usual_shape(completion_of(op), random, elements);
    if (random.one_in(40)) shape[random.between(0, std::ssize(shape) - 1)] = 0;
    if (std::optional<Request> request = random_sum_request_on(op, {dtype, shape}, random, elements))
      return *request;
  }
}

}  // namespace wgops::test
