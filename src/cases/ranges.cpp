#include "cases/ranges.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/shape.hpp"

namespace wgops::cases {
namespace {

/// One input of a single operator's case.
struct Ranged {
  const Case& test;
  std::size_t input;
  std::string_view op;
  std::string name;

  const Shape& own() const { return test.request.inputs[input].shape; }
  std::int64_t attribute(std::string_view key, std::int64_t usual) const {
    return get_int(test.request.attributes, key).value_or(usual);
  }
  /// Of the input with that name. 1 if there is none, or it has no such axis.
  std::int64_t extent(std::string_view other, std::int64_t axis) const {
    for (std::size_t i = 0; i < test.request.inputs.size(); ++i) {
      const Shape& shape = test.request.inputs[i].shape;
      if (test.input_name(i) == other && axis >= -std::ssize(shape) && axis < std::ssize(shape))
        return shape[axis < 0 ? axis + std::ssize(shape) : axis];
    }
    return 1;
  }
  Fill between(std::int64_t low, std::int64_t end) const {
    return fill::RandomIntegers{input, low, std::clamp<std::int64_t>(end, low + 1, INT32_MAX)};
  }
};

std::optional<Fill> index_fill(const Ranged& in) {
  const auto signed_index = [&](std::int64_t extent) { return in.between(-extent, extent); };
  if (in.name == "indices" && in.op == "ScatterND") {
    std::int64_t least = INT32_MAX;
    for (std::int64_t axis = 0; axis < in.own().back(); ++axis)
      least = std::min(least, in.extent("data", axis));
    return signed_index(least);
  }
  if (in.name == "indices" && in.op.starts_with("Scatter"))
    return signed_index(in.extent("data", in.attribute("axis", 0)));
  if (in.name == "indices" && in.op == "GatherBlockQuantized")
    return signed_index(in.extent("data", in.attribute("gather_axis", 0)));
  if (in.name == "indices" && in.op == "OneHot") return signed_index(in.attribute("depth", 1));
  if (in.name == "I") return in.between(0, static_cast<std::int64_t>(in.test.request.outputs[0].elements()));
  if (in.name == "batch_indices") return in.between(0, in.extent("X", 0));
  if (in.name == "input_ids") return in.between(0, in.extent("word_embedding", 0));
  if (in.name == "segment_ids") return in.between(0, in.extent("segment_embedding", 0));
  if (in.name == "position_ids")
    return in.between(0, std::max(in.extent("cos_cache", 0), in.extent("position_embedding", 0)));
  if (in.name == "g_idx") return in.between(0, in.extent("B", 1));
  return {};
}

std::optional<Fill> length_fill(const Ranged& in) {
  if (in.name == "seqlens_k") {
    const std::int64_t total = in.attribute("total_sequence_length", 1);
    return in.between(total - 1, total);
  }
  if (in.name == "sequence_lens")
    return in.between(1, 1 + (in.op == "ReverseSequence" ? in.extent("input", in.attribute("time_axis", 0))
                                                         : in.extent("X", in.attribute("layout", 0))));
  if (in.name == "write_indices") {
    const std::int64_t axis = in.attribute("axis", -2);
    return in.between(0, in.extent("past_cache", axis) - in.extent("update", axis) + 1);
  }
  if (in.name == "mask_index") return in.between(0, in.own().size() == 1 ? in.extent("input", 1) + 1 : 2);
  if (in.name != "nonpad_kv_seqlen" && in.name != "key_padding_mask") return {};
  const Shape& keys = in.test.request.inputs[in.test.request.inputs[1].shape.size() > 1 ? 1 : 0].shape;
  return in.between(0, in.own().size() == 1 ? keys[keys.size() == 4 ? 2 : 1] + 1 : 2);
}

std::optional<Fill> float_fill(const Ranged& in) {
  if (in.name == "input_var") return fill::Uniform{in.input, 2};
  if (in.name == "y_scale") return fill::Waves{.offset = 0.5, .scale = 0.1};
  if (in.name.ends_with("_scale") || in.name == "scales" || in.name == "absmax")
    return fill::Waves{.offset = 0.02, .scale = 0.005};
  if (in.name == "rois") return fill::Uniform{in.input, static_cast<double>(in.extent("X", -1))};
  if (in.name == "grid") return fill::Uniform{in.input, 1.1, true};
  // Larger ones would make a recurrence chaotic, or let it grow without bound.
  const auto damped = [&](std::int64_t terms) {
    return fill::Uniform{in.input, 1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(terms, 1))),
                         true};
  };
  if (in.name == "R") return damped(in.own().back());
  if (in.op != "LinearAttention") return {};
  if (in.name == "key") return damped(in.own().back());
  if (in.name == "decay") return fill::Waves{.offset = -0.2, .scale = 0.1};
  if (in.name == "beta") return fill::Uniform{in.input, 1};
  return {};
}

}  // namespace

std::optional<Fill> fill_in_range(const Case& test, std::size_t input) {
  const std::int64_t extent = std::min<std::int64_t>(test.index_range(input).value_or(0), INT32_MAX);
  if (extent > 0) return fill::RandomIntegers{input, -extent, extent};
  if (test.network || test.request.inputs[input].elements() == 0) return {};
  const Ranged in{test, input, ops::get_operator(test.request.op).name(), test.input_name(input)};
  if (is_float(test.request.inputs[input].dtype)) return float_fill(in);
  const std::optional<Fill> index = index_fill(in);
  return index ? index : length_fill(in);
}

}  // namespace wgops::cases
