#pragma once

#include <fmt/format.h>

#include <wgops/graph.hpp>

#include <algorithm>

#include "ops/operator.hpp"

namespace wgops::generation {

inline bool is_one_of(const Graph::Node& node, std::initializer_list<std::string_view> names) {
  const ops::Operator* op = ops::find_operator(node.op);
  return op != nullptr && std::ranges::count(names, op->name()) > 0;
}

/// Writes nodes, and makes up their outputs' names.
class NodeList {
 public:
  explicit NodeList(std::string prefix) : prefix_(std::move(prefix)) {}

  std::string operator()(std::string op, std::vector<std::string> inputs, Attributes attributes = {}) {
    return named(fmt::format("{}{}#{}", prefix_, op, nodes.size()), op, std::move(inputs),
                 std::move(attributes));
  }
  std::string named(std::string output, std::string op, std::vector<std::string> inputs,
                    Attributes attributes = {}) {
    nodes.push_back({std::move(op), std::move(inputs), {output}, std::move(attributes)});
    return output;
  }
  std::string list(const Ints& values) { return (*this)("Constant", {}, {{"value_ints", values}}); }
  /// 0, 1 and so on, up to a list of one number.
  std::string range(const std::string& limit) { return (*this)("Range", {list({0}), limit, list({1})}); }

  std::vector<Graph::Node> nodes;

 private:
  std::string prefix_;
};

}  // namespace wgops::generation
