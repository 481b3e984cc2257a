// Operators that arrange or mark elements, each in a few calls of others.
#include <numeric>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/terms.hpp"

namespace wgops::ops {
namespace {

Terms one_hot(Decomposition& terms) {
  const Term values = terms.input(1);
  check_shape(terms.request, 1, {2});
  const double given = terms.real("depth", NAN);
  if (!(given >= 1 && given < 0x1p31)) fail("depth is {}, but must be from 1 to 2^31", given);
  const auto depth = static_cast<std::int64_t>(given);
  Shape shape = terms.input(0).shape();
  const auto axis =
      static_cast<std::int64_t>(resolve_axis("axis", terms.integer("axis", -1), shape.size() + 1));
  shape.insert(shape.begin() + axis, 1);
  const Term index = terms.input(0).to(DType::int64).reshape(shape);
  const Term classes = terms.iota(depth).to(DType::int64).along(axis, index.rank());
  return {where(equal(where(index < 0, index + depth, index), classes), values.at(0, 1), values.at(0, 0))};
}

Terms eye_like(Decomposition& terms) {
  terms.check_rank(0, {2});
  const Term like = terms.input(0);
  const DType dtype = get_dtype(terms.request.attributes, "dtype").value_or(like.dtype());
  const Term ahead = terms.iota(like.extent(1)) - terms.iota(like.extent(0)).along(0, 2);
  return {where(equal(ahead, ahead.number(static_cast<double>(terms.integer("k", 0)))),
                terms.number(dtype, 1), 0)};
}

Terms reverse_sequence(Decomposition& terms) {
  const std::int64_t time = terms.flag("time_axis") ? 1 : 0;
  if (terms.flag("batch_axis", true) == (time == 1)) fail("time_axis and batch_axis are both {}", time);
  const Term x = terms.input(0);
  if (x.rank() < 2) fail("input is {}, but must have two axes or more", to_string(x.spec()));
  check_shape(terms.request, 1, {x.extent(1 - time)});
  const Term lengths =
      clip(terms.input(1), 0, static_cast<double>(x.extent(time))).to(DType::int32).along(1 - time, 2);
  const Term steps = terms.iota(x.extent(time)).along(time, 2);
  const Term moved = where(steps < lengths, lengths - 1 - steps * 2, 0) * (time == 0 ? x.extent(1) : 1);
  const Term rows = terms.iota(x.volume(0, 2)).reshape(moved.shape()) + moved;
  return {x.reshape({x.volume(0, 2), x.volume(2, x.rank())}).gather(0, rows).reshape(x.shape())};
}

Terms center_crop_pad(Decomposition& terms) {
  Term x = terms.input(0);
  Ints all(x.rank());
  std::iota(all.begin(), all.end(), 0);
  const std::vector<std::size_t> axes =
      resolve_axes("axes", get_ints(terms.request.attributes, "axes").value_or(all), all.size());
  const Ints shape = terms.list("shape", std::ssize(axes), 0);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t more = shape[i] - x.shape()[axes[i]];
    x = x.pad(static_cast<std::int64_t>(axes[i]), more / 2, more - more / 2);
  }
  return {x};
}

/// Adds up the blocks along one axis: (outer, taps, middle, blocks, inner) becomes (outer, middle, extent,
/// inner). Each place reads only the blocks that can reach it.
Term overlap_add(Term x, std::int64_t extent, std::int64_t stride, std::int64_t dilation,
                 std::int64_t before) {
  Decomposition& terms = *x.owner;
  const std::int64_t taps = x.extent(1);
  const std::int64_t blocks = x.extent(3);
  const Term place = terms.iota(extent) + before;
  const Term block =
      place / stride -
      terms.iota(std::min(ceil_div((taps - 1) * dilation + 1, stride), (extent + before) / stride + 1))
          .along(0, 2);
  const Term offset = place - block * stride;
  const Term tap = offset / dilation;
  const Term meets = both(both(block >= 0, block < blocks), both(equal(tap * dilation, offset), tap < taps));
  const Term rows =
      x.transpose({0, 2, 1, 3, 4}).reshape({x.extent(0), x.extent(2), taps * blocks, x.extent(4)});
  return rows.gather(2, where(meets, tap * blocks + block, static_cast<double>(taps * blocks)))
      .reduce("ReduceSum", {2});
}

Terms col2im(Decomposition& terms) {
  terms.check_rank(0, {3});
  const Term input = terms.input(0);
  const std::int64_t rank = std::ssize(required_ints(terms.request, "image_shape"));
  const Ints image = terms.list("image_shape", rank, 1);
  const Ints taps = terms.list("block_shape", rank, 1);
  const Ints strides = terms.list("strides", rank, 1, 1);
  const Ints dilations = terms.list("dilations", rank, 1, 1);
  const Ints pads = terms.list("pads", 2 * rank, 0, 0);
  Shape blocks(rank);
  for (std::int64_t i = 0; i < rank; ++i)
    blocks[i] = std::max<std::int64_t>(
                    image[i] + pads[i] + pads[rank + i] - (taps[i] - 1) * dilations[i] - 1 + strides[i], 0) /
                strides[i];
  const auto count = [](const Shape& shape) {
    return static_cast<std::int64_t>(TensorSpec{DType::uint8, shape}.elements());
  };
  if (rank == 0 || input.extent(1) % count(taps) != 0 || input.extent(2) != count(blocks) ||
      count(blocks) == 0)
    fail("input is {}, but image_shape {} has {} blocks of {}", to_string(input.spec()), image, blocks, taps);
  Shape shape{input.extent(0), input.extent(1) / count(taps)};
  shape.insert(shape.end(), image.begin(), image.end());
  const std::int64_t planes = shape[0] * shape[1];
  const auto volume = [](const Ints& list, std::int64_t begin, std::int64_t end) {
    return kernels::volume({list.begin() + begin, list.begin() + end});
  };
  count(shape);
  Term x = is_float(input.dtype()) ? input.floats() : input;
  for (std::int64_t i = 0; i < rank; ++i) {
    x = x.reshape({planes, taps[i], volume(taps, i + 1, rank) * volume(image, 0, i), blocks[i],
                   volume(blocks, i + 1, rank)});
    x = overlap_add(x, image[i], strides[i], dilations[i], pads[i]);
  }
  return {x.to(input.dtype()).reshape(shape)};
}

Terms split_to_sequence(Decomposition& terms) {
  const Term x = terms.input(0);
  const auto axis = static_cast<std::int64_t>(first_input_axis(terms.request));
  const bool listed = terms.request.attributes.contains("split");
  Ints lengths{1};
  if (listed)
    lengths = std::holds_alternative<Ints>(terms.request.attributes.at("split"))
                  ? required_ints(terms.request, "split")
                  : Ints{terms.integer("split", 1)};
  if (lengths.size() == 1 && lengths[0] > 0 && x.extent(axis) > 0) {
    const std::int64_t each = std::min(lengths[0], x.extent(axis));
    lengths.assign(std::min<std::int64_t>(ceil_div(x.extent(axis), each), kMaxOperands + 1), each);
    lengths.back() = x.extent(axis) - each * (std::ssize(lengths) - 1);
  }
  Terms parts = terms.add("Split", {x}, {{"axis", axis}, {"split", lengths}});
  if (listed || terms.flag("keepdims", true)) return parts;
  for (Term& part : parts) part = part.split(axis, {});
  return parts;
}

Terms upsample(Decomposition& terms) {
  Attributes attributes = terms.request.attributes;
  attributes.insert({{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}});
  return {node("Resize", {terms.input(0)}, attributes)};
}

}  // namespace

Operators arranging_operators() {
  return {
      {.id = "ai.onnx.OneHot",
       .summary = "A new axis, with the second value at each index and the first elsewhere.",
       .dtypes = "all",
       .inputs = {{"indices", "x", "numbers; negative ones count from the end"}, {"values", "", "(2)"}},
       .outputs = {{"output", "y", "the shape of indices and the new axis, in the dtype of values"}},
       .attributes =
           {{.name = "depth", .summary = "the new axis's extent", .is_operand = true, .position = 1},
            {"axis", "where it goes (default -1)"}},
       .decompose = one_hot},
      {.id = "ai.onnx.EyeLike",
       .summary = "Ones on a diagonal, and zeros elsewhere.",
       .dtypes = "all",
       .inputs = {{.name = "input",
                   .alias = "x",
                   .summary = "a matrix, whose elements are not read",
                   .spec_only = true}},
       .outputs = {{"output", "y", "the shape of input"}},
       .attributes = {{"dtype", "a dtype's name or number (default: that of input)"},
                      {"k", "how far the diagonal is above the main one (default 0)"}},
       .decompose = eye_like},
      {.id = "ai.onnx.ReverseSequence",
       .summary = "Reverses the first steps of each sequence.",
       .dtypes = "all",
       .inputs = {{"input", "x", "two axes or more"},
                  {"sequence_lens", "", "integers: how many steps, for each of the batch"}},
       .outputs = {{"Y", "y", "the shape of input"}},
       .attributes = {{"time_axis", "0 (default) or 1"}, {"batch_axis", "the other (default 1)"}},
       .decompose = reverse_sequence,
       .has_kernel = true},
      {.id = "ai.onnx.CenterCropPad",
       .summary = "Crops, or pads with zeros, about the centre.",
       .dtypes = "all",
       .inputs = {{"input_data", "x", "any rank"}},
       .outputs = {{"output_data", "y", "of those extents"}},
       .attributes = {{"shape", "integers: the new extents", true},
                      {"axes", "which axes they are for (default: all)"}},
       .decompose = center_crop_pad},
      {.id = "ai.onnx.Col2Im",
       .summary = "Adds overlapping blocks up into an image.",
       .dtypes = "float32, float16, bfloat16 and integers",
       .inputs = {{"input", "x", "(N, C * the elements of a block, blocks)"}},
       .outputs = {{"output", "y", "(N, C) and image_shape"}},
       .attributes = {{"image_shape", "integers", true},
                      {"block_shape", "integers", true},
                      {"strides", "as in Conv"},
                      {"dilations", "likewise"},
                      {"pads", "likewise"}},
       .decompose = col2im,
       .has_kernel = true},
      {.id = "ai.onnx.SplitToSequence",
       .summary = "As Split, with each part an output of its own. A model's sequences are refused.",
       .dtypes = "all",
       .inputs = {{"input", "x", "any rank but 0"}},
       .outputs = {{"outputs", "", "the parts", true}},
       .attributes = {{"split", "each part's length, or one length for all (default 1)", true},
                      {"axis", "integer (default 0)"},
                      {"keepdims", "without split, 0 drops the axis (default 1)"},
                      {"num_outputs", "ignored"}},
       .decompose = split_to_sequence},
      {.id = "ai.onnx.Upsample",
       .summary = "The old form of Resize, with asymmetric coordinates.",
       .dtypes = "as Resize",
       .inputs = {{"X", "x", "any rank but 0"}},
       .outputs = {{"Y", "y", "each extent times its scale"}},
       .attributes = {{"scales", "floats, one for each axis", true}, {"mode", "nearest (default) or linear"}},
       .decompose = upsample,
       .has_kernel = true},
  };
}

}  // namespace wgops::ops
