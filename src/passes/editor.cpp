#include "passes/editor.hpp"

#include <algorithm>
#include <numeric>

#include "core/dtype.hpp"
#include "ops/host_operand.hpp"

namespace wgops::passes {

Editor::Editor(Network& network)
    : network_(network), makers_(network.names.size()), constants_(makers_.size()), readers_(makers_.size()) {
  for (const auto& [id, tensor] : network.constants) constants_[id] = tensor;
  for (const Id id : network.outputs) ++readers_[id];
  for (const Node& node : network.nodes) {
    for (const Id id : node.read_inputs()) ++readers_[id];
  }
}

void Editor::rewrite(Network& network, const std::function<void(Editor&, Node&)>& visit) {
  Editor editor(network);
  const auto skip_identity = [&](Id& id) {
    if (const Node* identity = editor.made_by(id, "Identity")) id = identity->inputs[0];
  };
  for (Node& node : network.nodes) {
    std::ranges::for_each(node.inputs, skip_identity);
    for (auto& [operand, id] : node.host_operands) skip_identity(id);
    editor.label_ = node.label;
    visit(editor, node);
    editor.append(std::move(node));
  }
  network.nodes.assign(std::move_iterator(editor.nodes_.begin()), std::move_iterator(editor.nodes_.end()));
  network.drop_unneeded();
}

const Node* Editor::made_by(Id id, std::string_view op) const {
  return makers_[id] != nullptr && makers_[id]->op->name() == op ? makers_[id] : nullptr;
}

std::optional<double> Editor::scalar(Id id) const {
  const HostTensor* tensor = constant(id);
  if (tensor == nullptr || !is_float(tensor->spec.dtype) || tensor->spec.dtype == DType::float64 ||
      tensor->spec.shape.size() > 1 || tensor->spec.elements() != 1)
    return {};
  return decode(tensor->spec.dtype, tensor->bits(0));
}

std::optional<Ints> Editor::ints(const Node& node, std::string_view name) const {
  std::optional<Attribute> value;
  if (const auto found = node.attributes.find(name); found != node.attributes.end()) value = found->second;
  for (const auto& [operand, id] : node.host_operands) {
    if (operand->name != name) continue;
    if (value || constant(id) == nullptr || constant(id)->spec.shape.size() > 1) return {};
    value = ops::to_attribute(*constant(id));
  }
  return value && std::holds_alternative<Ints>(*value) ? std::optional(std::get<Ints>(*value)) : std::nullopt;
}

Id Editor::new_tensor() {
  network_.names.push_back(label_);
  makers_.push_back(nullptr);
  constants_.emplace_back();
  readers_.push_back(1);
  return makers_.size() - 1;
}

Id Editor::add_constant(std::shared_ptr<const HostTensor> tensor) {
  const Id id = new_tensor();
  constants_[id] = tensor;
  network_.constants.emplace_back(id, std::move(tensor));
  return id;
}

std::vector<Id> Editor::add(std::string_view op, std::vector<Id> inputs, Attributes attributes,
                            std::size_t outputs) {
  Node node{&ops::get_primitive(op), label_, std::move(attributes), std::move(inputs)};
  while (node.outputs.size() < outputs) node.outputs.push_back(new_tensor());
  append(std::move(node));
  return nodes_.back().outputs;
}

void Editor::append(Node node) {
  const Node& kept = nodes_.emplace_back(std::move(node));
  for (const Id id : kept.outputs) makers_[id] = &kept;
}

void replace(Node& node, const ops::Operator& op, std::vector<Id> inputs, Attributes attributes) {
  node.op = &op;
  node.inputs = std::move(inputs);
  node.attributes = std::move(attributes);
  node.host_operands.clear();
}

void forward(Node& node, Id id) { replace(node, ops::get_operator("Identity"), {id}); }

}  // namespace wgops::passes
