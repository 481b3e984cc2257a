#include "graph/segments.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>
#include <set>

#include "graph/subnetwork.hpp"
#include "ops/host_operand.hpp"

namespace wgops::graph {
namespace {

/// Who can compute a tensor.
enum class Reach {
  host,
  large,  ///< the host too, unless a reduction would have it read all of a large tensor
  device
};

bool is_short(const Input& input) {
  if (!input.shape) return false;
  double elements = 1;
  for (const Dimension& dimension : *input.shape) {
    const auto* extent = std::get_if<std::int64_t>(&dimension);
    elements *= extent != nullptr ? static_cast<double>(*extent) : input.shape->size() == 1 ? 1 : HUGE_VAL;
  }
  return elements <= ops::kMaxHostOperandElements;
}

std::vector<Reach> reaches_of(const Network& network) {
  std::vector<Reach> reaches(network.names.size());
  for (const Input& input : network.inputs)
    reaches[input.id] = input.inner ? Reach::device : is_short(input) ? Reach::host : Reach::large;
  for (const auto& [id, tensor] : network.constants)
    reaches[id] = tensor->spec.elements() <= ops::kMaxHostOperandElements ? Reach::host : Reach::device;
  for (const Node& node : network.nodes) {
    Reach reach = node.op->folds ? Reach::host : Reach::device;
    for (const Id id : node.read_inputs()) reach = std::max(reach, reaches[id]);
    if (reach == Reach::large && node.op->name().starts_with("Reduce")) reach = Reach::device;
    for (const Id id : node.outputs) reaches[id] = node.op->name() == "Read" ? Reach::host : reach;
  }
  return reaches;
}

/// Whether the host had better read its inputs than its result. They are no larger, and other shapes may
/// follow from them too.
bool is_shape_arithmetic(const Node& node) {
  constexpr std::array<std::string_view, 8> kNames{"Add",  "Sub",    "Mul",   "Div",
                                                   "Cast", "Concat", "Equal", "Where"};
  return node.op->reshapes || std::ranges::count(kNames, node.op->name()) > 0;
}

/// Adds a node of one output.
Id append(Network& network, std::vector<Node>& nodes, Node node, const std::string& name) {
  node.outputs = {network.names.size()};
  network.names.push_back(name);
  nodes.push_back(std::move(node));
  return network.names.size() - 1;
}

void add_counts_and_keys(Network& network) {
  std::vector<Node> nodes;
  for (Node& node : network.nodes) {
    const ops::Operator& op = *node.op;
    const ops::AttributeInfo* count = op.counts ? ops::find_host_operand(op, "count") : nullptr;
    if (count != nullptr && !node.attributes.contains("count") &&
        std::ranges::count(node.host_operands, count, &Node::HostOperand::first) == 0) {
      Node counting = node;
      counting.attributes.erase("num_outputs");
      counting.attributes["count"] = ops::kOnlyCount;
      node.host_operands.emplace_back(count,
                                      append(network, nodes, std::move(counting), node.label + " count"));
    }
    if (op.draws && !node.attributes.contains("seed") && node.inputs.size() < op.inputs.size())
      node.inputs.push_back(
          append(network, nodes, {&ops::get_primitive("wgops.Key"), node.label}, node.label + " key"));
    nodes.push_back(std::move(node));
  }
  network.nodes = std::move(nodes);
}

void add_reads(Network& network) {
  const std::vector<Reach> reaches = reaches_of(network);
  std::vector<bool> wanted(reaches.size());
  std::vector<bool> computed(reaches.size());  // by the host, from what it reads
  const auto want = [&](Id id) { wanted[id] = reaches[id] == Reach::device; };
  for (const Node& node : std::views::reverse(network.nodes)) {
    for (const auto& [operand, id] : node.host_operands) {
      if (!operand->is_scalar) want(id);
    }
    computed[node.outputs[0]] = wanted[node.outputs[0]] && is_shape_arithmetic(node);
    if (computed[node.outputs[0]]) std::ranges::for_each(node.inputs, want);
  }
  // A constant that is too long is refused where it is used.
  for (const auto& [id, tensor] : network.constants) wanted[id] = false;
  std::vector<Node> nodes;
  std::map<Id, Id> reads;
  for (Node& node : network.nodes) {
    const auto read = [&](Id& id) {
      if (!wanted[id] || computed[id]) return;
      if (!reads.contains(id))
        reads[id] = append(network, nodes, {&ops::get_primitive("wgops.Read"), node.label, {}, {id}},
                           std::string(network.names[id]));
      id = reads[id];
    };
    for (auto& [operand, id] : node.host_operands) {
      if (!operand->is_scalar) read(id);
    }
    if (computed[node.outputs[0]]) std::ranges::for_each(node.inputs, read);
    nodes.push_back(std::move(node));
  }
  network.nodes = std::move(nodes);
}

class Splitter {
 public:
  explicit Splitter(const Network& network)
      : network_(network), constants_(constants_by_id(network)), tensors_(constants_.size()) {
    const std::vector<Reach> reaches = reaches_of(network);
    for (Id id = 0; id < tensors_.size(); ++id) tensors_[id] = {.same_as = id, .varies = !constants_[id]};
    for (std::size_t position = 0; position < network.nodes.size(); ++position) {
      const Node& node = network.nodes[position];
      Tensor made{.maker = node.op->controls ? std::nullopt : std::optional(position),
                  .varies = node.op->controls};
      for (const Id id : node.all_inputs()) {
        made.stage = std::max(made.stage, tensors_[id].stage + (node.op->controls ? 1 : 0));
        made.varies = made.varies || tensors_[id].varies;
      }
      for (const Id id : node.outputs) {
        tensors_[id] = made;
        tensors_[id].same_as = node.op->name() == "Identity" ? tensors_[node.inputs[0]].same_as : id;
        tensors_[id].stored = made.varies && reaches[id] == Reach::device;
      }
      stages_.resize(std::max(stages_.size(), made.stage + 1));
      if (node.op->controls) stages_[made.stage].controls.push_back(position);
    }
  }

  /// From the last stage to the first, since each says what the earlier ones must store.
  Segments run() {
    result_.outputs = require(network_.outputs);
    for (std::size_t stage = stages_.size(); stage-- > 0;) {
      if (!stages_[stage].results.empty()) add_network(stage);
      for (const std::size_t position : std::views::reverse(stages_[stage].controls)) {
        const Node& node = network_.nodes[position];
        result_.all.push_back({{}, node, require(node.inputs), node.outputs});
      }
    }
    std::set<Id> alive(result_.outputs.begin(), result_.outputs.end());
    for (Segment& segment : result_.all)
      std::ranges::copy_if(segment.inputs, std::back_inserter(segment.last_used),
                           [&](Id id) { return alive.insert(id).second; });
    std::ranges::reverse(result_.all);
    return std::move(result_);
  }

 private:
  struct Tensor {
    Id same_as = 0;                         ///< through any Identity
    std::optional<std::size_t> maker = {};  ///< unless it is an input, a constant or a control node's
    std::size_t stage = 0;                  ///< the first whose network can have it
    bool varies = true;
    bool stored = false;  ///< a later stage takes it as an input, and does not compute it again
  };

  /// Its control nodes run first, and then its network.
  struct Stage {
    std::vector<std::size_t> controls;
    std::set<Id> results;
  };

  /// Sees to it that the tensors are at hand between the segments.
  std::vector<Id> require(std::vector<Id> ids) {
    for (Id& id : ids) {
      id = tensors_[id].same_as;
      if (constants_[id]) result_.constants.emplace_back(id, constants_[id]);
      if (tensors_[id].maker) stages_[tensors_[id].stage].results.insert(id);
    }
    return ids;
  }

  void add_network(std::size_t stage) {
    const std::set<Id>& results = stages_[stage].results;
    Subnetwork part(network_, constants_);
    std::set<std::size_t> nodes;
    std::set<Id> seen;
    for (std::vector<Id> left(results.begin(), results.end()); !left.empty();) {
      const Id id = left.back();
      left.pop_back();
      if (constants_[id] || !seen.insert(id).second) continue;
      const Tensor& tensor = tensors_[id];
      if (!tensor.maker || (tensor.stored && tensor.stage < stage)) {
        part.add_input(id);
      } else if (nodes.insert(*tensor.maker).second) {
        std::ranges::copy(network_.nodes[*tensor.maker].all_inputs(), std::back_inserter(left));
      }
    }
    for (const std::size_t position : nodes) part.add(network_.nodes[position]);
    for (const Id id : results) part.add_output(id);
    part.network.mark_host_inputs();
    result_.all.push_back({std::move(part.network), {}, require(part.inputs), part.outputs});
  }

  const Network& network_;
  std::vector<std::shared_ptr<const HostTensor>> constants_;
  std::vector<Tensor> tensors_;
  std::vector<Stage> stages_;
  Segments result_;
};

}  // namespace

void add_control_nodes(Network& network) {
  add_counts_and_keys(network);
  add_reads(network);
}

Segments split(const Network& network) { return Splitter(network).run(); }

}  // namespace wgops::graph
