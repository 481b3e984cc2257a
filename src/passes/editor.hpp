#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "graph/network.hpp"

namespace wgops::passes {

using graph::Id;
using graph::Network;
using graph::Node;

/// Walks a network once. A pass may change the node at hand and add nodes before it. Readers of an Identity
/// read its input instead, and what no output needs is dropped at the end.
class Editor {
 public:
  static void rewrite(Network& network, const std::function<void(Editor&, Node&)>& visit);

  /// The earlier node that gives a tensor, if it is of that operator.
  const Node* made_by(Id id, std::string_view op) const;
  /// Null for any other tensor.
  const HostTensor* constant(Id id) const { return constants_[id].get(); }
  /// A float constant of one element, whose rank cannot raise that of a result.
  std::optional<double> scalar(Id id) const;
  /// An attribute, or a host operand that is constant. Nothing if it is neither.
  std::optional<Ints> ints(const Node& node, std::string_view name) const;
  /// The nodes that read the tensor before the pass began, and one more if it is an output.
  std::size_t readers(Id id) const { return readers_[id]; }

  Id add_constant(std::shared_ptr<const HostTensor> tensor);
  /// Puts the nodes that are added from here on, before the one at hand, under another label.
  void use_label(std::string label) { label_ = std::move(label); }
  /// Adds a node under the label of the one at hand.
  std::vector<Id> add(std::string_view op, std::vector<Id> inputs, Attributes attributes,
                      std::size_t outputs);
  Id add(std::string_view op, std::vector<Id> inputs, Attributes attributes = {}) {
    return add(op, std::move(inputs), std::move(attributes), 1)[0];
  }

 private:
  explicit Editor(Network& network);
  Id new_tensor();
  void append(Node node);

  Network& network_;
  std::deque<Node> nodes_;
  std::string label_;
  std::vector<const Node*> makers_;
  std::vector<std::shared_ptr<const HostTensor>> constants_;
  std::vector<std::size_t> readers_;
};

/// Gives a node another operator and other operands. It keeps its label and its outputs.
void replace(Node& node, const ops::Operator& op, std::vector<Id> inputs, Attributes attributes = {});
/// Makes a node of one output an Identity of `id`.
void forward(Node& node, Id id);

}  // namespace wgops::passes
