// What older opsets meant, in the terms of the newest. An attribute that later became an input needs no row,
// since the operators take either.
#include "onnx_reader/upgrade.hpp"

#include <algorithm>
#include <cctype>
#include <limits>
#include <ranges>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/host_tensor.hpp"
#include "core/shape.hpp"

namespace wgops::io {
namespace {

/// A node under change, with the nodes that it gains before it.
struct Rewrite {
  Graph::Node node;
  std::vector<Graph::Node> before = {};
  std::vector<Graph::Node> after = {};

  const std::string& input(std::size_t position) const {
    if (position >= node.inputs.size()) fail("has {} inputs, but needs {}", node.inputs.size(), position + 1);
    return node.inputs[position];
  }

  std::string new_name() const {
    return fmt::format("{}/upgraded#{}", node.outputs[0], before.size() + after.size());
  }

  /// Returns the name of its output.
  std::string add(std::string_view op, std::vector<std::string> inputs, Attributes attributes = {}) {
    std::string name = new_name();
    before.push_back({fmt::format("ai.onnx.{}", op), std::move(inputs), {name}, std::move(attributes)});
    return name;
  }

  std::string list(const Ints& values) { return add("Constant", {}, {{"value_ints", values}}); }

  void rename(const std::string& from, const std::string& to) {
    if (auto found = node.attributes.extract(from)) node.attributes[to] = std::move(found.mapped());
  }

  /// Makes the second input broadcast from `axis` of the first, not from its end. The host works out the
  /// ranks.
  void align_second_input(std::int64_t axis) {
    const std::string shape = add("Shape", {input(1)});
    const std::string room = add("Shape", {add("Shape", {input(0)}, {{"start", axis}})});
    const std::string spare = add("Max", {add("Sub", {room, add("Shape", {shape})}), list({0})});
    const std::string ones = add("ConstantOfShape", {spare}, {{"value", 1}});
    node.inputs[1] =
        add("Reshape", {input(1), add("Concat", {shape, ones}, {{"axis", 0}})}, {{"allowzero", 1}});
  }
};

void refuse(Rewrite& /*old*/) { fail<Unsupported>("its opset gave it another meaning, which is not read"); }

void drop_hints(Rewrite& old) {
  for (const char* name : {"consumed_inputs", "broadcast", "is_test"}) old.node.attributes.erase(name);
}

void broadcast_from_axis(Rewrite& old) {
  if (const std::optional<std::int64_t> axis = get_int(old.node.attributes, "axis")) {
    old.node.attributes.erase("axis");
    old.align_second_input(*axis);
  }
}

void slope_for_each_channel(Rewrite& old) { old.align_second_input(1); }

/// There was one way to map coordinates, and no `roi`.
void asymmetric_resize(Rewrite& old) {
  old.node.op = "ai.onnx.Resize";
  Attributes& attributes = old.node.attributes;
  attributes.emplace("coordinate_transformation_mode", "asymmetric");
  attributes.emplace("nearest_mode", "legacy");
  if (const auto mode = attributes.find("mode");
      mode != attributes.end() && mode->second == Attribute("bilinear"))
    mode->second = "linear";
  const std::optional<double> height = get_float(attributes, "height_scale");
  const std::optional<double> width = get_float(attributes, "width_scale");
  if (height && width) {
    attributes["scales"] = Floats{1, 1, *height, *width};
    attributes.erase("height_scale");
    attributes.erase("width_scale");
  }
  if (old.node.inputs.size() > 1) old.node.inputs.insert(old.node.inputs.begin() + 1, "");
}

void softmax_of_matrix(Rewrite& old) {
  old.node.attributes.emplace("axis", 1);
  old.node.attributes["coerce_2d"] = 1;
}

void cast_to_word(Rewrite& old) {
  const auto to = old.node.attributes.find("to");
  auto* word = to != old.node.attributes.end() ? std::get_if<std::string>(&to->second) : nullptr;
  if (word == nullptr) return;
  std::ranges::transform(*word, word->begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (*word == "float") *word = "float32";
  if (*word == "double") *word = "float64";
}

/// With `spatial` = 0, the statistics have the shape of one sample.
void per_activation_statistics(Rewrite& old) {
  const bool spatial = get_int(old.node.attributes, "spatial").value_or(1) != 0;
  old.node.attributes.erase("spatial");
  if (spatial || old.node.outputs.size() > 1) return;
  const double epsilon = get_float(old.node.attributes, "epsilon").value_or(1e-5F);
  const std::string floor =
      old.add("CastLike", {old.add("Constant", {}, {{"value_float", epsilon}}), old.input(4)});
  const std::string gain =
      old.add("Div", {old.input(1), old.add("Sqrt", {old.add("Add", {old.input(4), floor})})});
  const std::string scaled = old.add("Mul", {old.add("Sub", {old.input(0), old.input(3)}), gain});
  old.node = {"ai.onnx.Add", {scaled, old.input(2)}, old.node.outputs, {}, old.node.name};
}

/// Further outputs mean that the batch's own statistics normalise it, which is how NFNet and BiT standardise
/// their weights in inference. Those outputs are for training, so a model that reads one is refused.
void statistics_of_batch(Rewrite& old) {
  if (old.node.outputs.size() == 1 && get_int(old.node.attributes, "training_mode").value_or(0) == 0) return;
  if (old.node.inputs.size() != 5) fail("has {} inputs, but takes 5", old.node.inputs.size());
  for (const std::string& name : old.node.outputs | std::views::drop(1)) {
    if (!name.empty())
      old.after.push_back({old.node.op, old.node.inputs, {name}, {{"training_mode", 1}}, old.node.name});
  }
  const std::string x =
      old.add("Reshape", {old.add("Cast", {old.input(0)}, {{"to", "float32"}})}, {{"shape", Ints{0, 0, -1}}});
  const auto mean_of = [&](const std::string& tensor) {
    return old.add("ReduceMean", {tensor}, {{"axes", Ints{0, 2}}, {"keepdims", 0}});
  };
  old.node.inputs[3] = mean_of(x);
  const std::string deviation =
      old.add("Sub", {x, old.add("Reshape", {old.input(3)}, {{"shape", Ints{-1, 1}}})});
  old.node.inputs[4] = mean_of(old.add("Mul", {deviation, deviation}));
  old.node.outputs.resize(1);
  old.node.attributes.erase("training_mode");
}

void mask_of_input_type(Rewrite& old) {
  if (old.node.outputs.size() < 2) return;
  const std::string mask = old.new_name();
  old.after.push_back({"ai.onnx.CastLike", {mask, old.input(0)}, {old.node.outputs[1]}});
  old.node.outputs[1] = mask;
}

void scale_for_each_group(Rewrite& old) {
  const std::string groups = old.list({get_int(old.node.attributes, "num_groups").value_or(0)});
  const std::string channels = old.add("Shape", {old.input(0)}, {{"start", 1}, {"end", 2}});
  const std::string shape = old.add("Concat", {groups, old.add("Div", {channels, groups})}, {{"axis", 0}});
  for (const std::size_t position : {1, 2}) {
    const std::string column = old.add("Reshape", {old.input(position)}, {{"shape", Ints{-1, 1}}});
    old.node.inputs[position] = old.add("Reshape", {old.add("Expand", {column, shape}), channels});
  }
}

/// Some exporters write the default as an empty string.
void drop_empty_auto_pad(Rewrite& old) {
  const auto mode = old.node.attributes.find("auto_pad");
  if (mode != old.node.attributes.end() && mode->second == Attribute("")) old.node.attributes.erase(mode);
}

void real_norm(Rewrite& old) {
  const double p = get_float(old.node.attributes, "p").value_or(2);
  if (!(p >= 1 && p <= std::numeric_limits<int>::max()) || p != static_cast<int>(p))
    fail<Unsupported>("p is {}, but must be a whole number", p);
  old.node.attributes["p"] = static_cast<std::int64_t>(p);
}

/// Our ConstantOfShape takes a number and a dtype.
void value_as_number(Rewrite& old) {
  std::vector<Graph::Constant>& tensors = old.node.tensor_attributes;
  if (tensors.size() != 1 || tensors[0].name != "value") return;
  HostTensor value;
  value.spec = tensors[0].spec;
  value.data = std::move(tensors[0].data);
  tensors.clear();
  const DType dtype = value.spec.dtype;
  if (value.spec.elements() != 1) fail("value is {}, but must be one number", to_string(value.spec));
  old.node.attributes["dtype"] = std::string(dtype_name(dtype));
  Attribute& number = old.node.attributes["value"];
  if (is_float(dtype)) {
    number = decode(dtype, value.bits(0));
  } else if (const __int128 whole = whole_value(dtype, value.bits(0));
             whole > std::numeric_limits<std::int64_t>::max()) {
    number = fmt::to_string(whole);
  } else {
    number = static_cast<std::int64_t>(whole);
  }
}

/// Every input had a batch in front, which one more Scan goes through.
void scan_each_of_batch(Rewrite& old) {
  if (!old.input(0).empty()) fail<Unsupported>("its sequence_lens, which opset 9 dropped, is not read");
  old.node.inputs.erase(old.node.inputs.begin());
  old.rename("directions", "scan_input_directions");
  Graph body{.nodes = {old.node}};
  for (std::string& name : body.nodes[0].inputs) {
    name = fmt::format("{}/input#{}", old.new_name(), body.inputs.size());
    body.inputs.push_back({name});
  }
  for (std::string& name : body.nodes[0].outputs) {
    name = fmt::format("{}/output#{}", old.new_name(), body.outputs.size());
    body.outputs.push_back(name);
  }
  old.node.attributes = {{"num_scan_inputs", std::ssize(body.inputs)}};
  old.node.graph_attributes = {{"body", std::make_shared<const Graph>(std::move(body))}};
}

struct Upgrade {
  std::vector<std::string_view> ops;  ///< none: all of ONNX's
  std::int64_t before;                ///< the opset that changed them
  void (*apply)(Rewrite&);
};

constexpr std::int64_t kAlways = std::numeric_limits<std::int64_t>::max();

/// Applied in this order.
const std::vector<Upgrade>& upgrades() {
  static const std::vector<Upgrade> table{
      {{}, 7, drop_hints},
      {{"Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor", "Equal", "Greater", "Less"},
       7,
       broadcast_from_axis},
      {{"AveragePool", "Conv", "ConvTranspose", "LpPool", "MaxPool"}, kAlways, drop_empty_auto_pad},
      {{"BatchNormalization"}, 9, per_activation_statistics},
      {{"BatchNormalization"}, kAlways, statistics_of_batch},
      {{"Cast"}, 6, cast_to_word},
      {{"Concat"}, 4, [](Rewrite& old) { old.node.attributes.emplace("axis", 1); }},
      {{"ConstantOfShape"}, kAlways, value_as_number},
      {{"DFT"}, 20, [](Rewrite& old) { old.node.attributes.emplace("axis", 1); }},
      {{"Dropout"}, 10, mask_of_input_type},
      {{"Dropout"}, 12, [](Rewrite& old) { old.node.attributes.erase("ratio"); }},
      {{"GroupNormalization"}, 21, scale_for_each_group},
      {{"LpPool", "GlobalLpPool"}, 2, real_norm},
      {{"Pad"}, 2, refuse},
      {{"Pad"}, 11, [](Rewrite& old) { old.rename("value", "constant_value"); }},
      {{"PRelu"}, 7, slope_for_each_channel},
      {{"Resize"}, 11, asymmetric_resize},
      // ONNX Runtime's optimiser writes this name into ONNX's domain.
      {{"SimplifiedLayerNormalization"},
       kAlways,
       [](Rewrite& old) { old.node.op = "ai.onnx.RMSNormalization"; }},
      {{"RoiAlign"},
       16,
       [](Rewrite& old) {
         old.node.attributes.emplace("coordinate_transformation_mode", "output_half_pixel");
       }},
      {{"RNN", "GRU", "LSTM"}, 7, [](Rewrite& old) { old.node.attributes.erase("output_sequence"); }},
      {{"Scan"}, 9, scan_each_of_batch},
      {{"SplitToSequence"},
       kAlways,
       [](Rewrite&) { fail<Unsupported>("it gives a sequence, and wgops runs only tensors"); }},
      {{"Softmax", "LogSoftmax", "Hardmax"}, 13, softmax_of_matrix},
      {{"Tile"}, 6, refuse},
      {{"TopK"}, 10, [](Rewrite& old) { old.rename("k", "K"); }},
      {{"Upsample"}, kAlways, asymmetric_resize},
  };
  return table;
}

}  // namespace

std::vector<Graph::Node> upgrade(const Graph::Node& node, std::int64_t opset) {
  constexpr std::string_view kPrefix = "ai.onnx.";
  Rewrite old{node};
  std::vector<std::string>& outputs = old.node.outputs;
  if (node.op.starts_with(kPrefix) && !outputs.empty()) {
    const std::string_view type = std::string_view(node.op).substr(kPrefix.size());
    // A Split counts its outputs, named or not.
    while (type != "Split" && outputs.size() > 1 && outputs.back().empty()) outputs.pop_back();
    for (const Upgrade& row : upgrades()) {
      if (opset < row.before && (row.ops.empty() || std::ranges::count(row.ops, type) > 0)) row.apply(old);
    }
  }
  old.before.push_back(std::move(old.node));
  std::ranges::move(old.after, std::back_inserter(old.before));
  return std::move(old.before);
}

}  // namespace wgops::io
