// Folds a BatchNormalization with constant statistics into the filters and the bias of the Conv before it.
#include <algorithm>

#include "core/attributes.hpp"
#include "core/dtype.hpp"
#include "passes/editor.hpp"
#include "passes/passes.hpp"

namespace wgops::passes {

void fold_batch_norm(Network& network) {
  Editor::rewrite(network, [](Editor& editor, Node& node) {
    const Node* conv =
        node.op->name() == "BatchNormalization" ? editor.made_by(node.inputs[0], "Conv") : nullptr;
    if (conv == nullptr || editor.readers(node.inputs[0]) > 1 || node.outputs.size() > 1 ||
        get_int(node.attributes, "training_mode").value_or(0) != 0)
      return;
    const HostTensor* filters = editor.constant(conv->inputs[1]);
    if (filters == nullptr || filters->spec.shape.empty() || editor.readers(conv->inputs[1]) > 1) return;
    const auto per_channel = [&](Id id) {
      return editor.constant(id) != nullptr &&
             editor.constant(id)->spec.shape == Shape{filters->spec.shape[0]};
    };
    if (!std::all_of(node.inputs.begin() + 1, node.inputs.end(), per_channel) ||
        !std::all_of(conv->inputs.begin() + 2, conv->inputs.end(), per_channel))
      return;

    const auto cast = [&](Id id, DType dtype) {
      return editor.add("Cast", {id}, {{"to", std::string(dtype_name(dtype))}});
    };
    const auto wide = [&](Id id) { return cast(id, DType::float32); };
    const auto epsilon = std::make_shared<HostTensor>(TensorSpec{DType::float32});
    epsilon->set_bits(0, encode(DType::float32, get_float(node.attributes, "epsilon").value_or(1e-5)));
    const Id deviation =
        editor.add("Sqrt", {editor.add("Add", {wide(node.inputs[4]), editor.add_constant(epsilon)})});
    const Id gain = editor.add("Div", {wide(node.inputs[1]), deviation});
    Id mean = wide(node.inputs[3]);
    if (conv->inputs.size() > 2) mean = editor.add("Sub", {mean, wide(conv->inputs[2])});
    const Id bias = editor.add("Sub", {wide(node.inputs[2]), editor.add("Mul", {mean, gain})});
    Ints by_filter(filters->spec.shape.size(), 1);
    by_filter[0] = -1;
    const Id scaled =
        editor.add("Mul", {wide(conv->inputs[1]), editor.add("Reshape", {gain}, {{"shape", by_filter}})});
    const DType dtype = filters->spec.dtype;
    editor.use_label(conv->label);
    forward(node,
            editor.add("Conv", {conv->inputs[0], cast(scaled, dtype), cast(bias, dtype)}, conv->attributes));
  });
}

}  // namespace wgops::passes
