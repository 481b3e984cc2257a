#include "harness/stray_node.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "graph/plan.hpp"
#include "reference/graph.hpp"

namespace wgops::harness {
namespace {

using Nodes = std::vector<std::size_t>;

/// About ten seconds. A case that has no expected data has paid for the reference once, and may again.
constexpr double kMaxUnaskedCost = 4e9;

/// In order: the nodes that these tensors come from, directly or not.
Nodes ancestors_of(const graph::Network& network, const std::vector<graph::Id>& tensors) {
  std::vector<bool> needed(network.names.size());
  for (const graph::Id id : tensors) needed[id] = true;
  Nodes found;
  for (std::size_t i = network.nodes.size(); i-- > 0;) {
    const graph::Node& node = network.nodes[i];
    if (std::ranges::none_of(node.outputs, [&](graph::Id id) { return needed[id]; })) continue;
    found.push_back(i);
    for (const graph::Id id : node.all_inputs()) needed[id] = true;
  }
  std::ranges::reverse(found);
  return found;
}

/// The case with these tensors as its outputs, which the reference decides.
cases::Case ending_at(cases::Case test, const std::vector<graph::Id>& tensors) {
  graph::Network network = *test.network;
  network.renew_serial();
  network.outputs = tensors;
  network.drop_unneeded();
  test.request.outputs.clear();
  test.request.outputs = graph::infer(&network, test.request);
  test.network = std::make_shared<const graph::Network>(std::move(network));
  test.outputs.assign(tensors.size(), {.allow_nan = true});
  return test;
}

class StraySearch {
 public:
  StraySearch(const Device& device, const cases::Case& test, const Workload& workload,
              const TestSettings& settings)
      : device_(device),
        test_(test),
        network_(*test.network),
        settings_(settings),
        probe_{.inputs = workload.inputs} {
    std::vector<graph::Id> all;
    for (const graph::Node& node : network_.nodes)
      all.insert(all.end(), node.outputs.begin(), node.outputs.end());
    std::vector<cases::Expected> expected =
        cases::expect(ending_at(test, all), reference::sources_of(probe_.inputs));
    expected_.resize(network_.names.size());
    for (std::size_t i = 0; i < all.size(); ++i) expected_[all[i]] = std::move(expected[i]);
  }

  /// Halves the suspects, which are the ancestors of the earliest node that is known to stray.
  std::string run(const OnProgress& on_progress) {
    Nodes suspects = ancestors_of(network_, network_.outputs);
    const auto steps = static_cast<std::uint64_t>(std::log2(suspects.size() + 1)) + 1;
    std::string verdict =
        "every node agrees with the reference, so the fault is in the expected data or its tolerance";
    for (std::uint64_t step = 0; !suspects.empty(); ++step) {
      if (on_progress) on_progress({"finding the node that strays", step, std::max(steps, step + 1)});
      const std::size_t middle = suspects[suspects.size() / 2];
      const graph::Node& node = network_.nodes[middle];
      const std::optional<std::string> fault = fault_of(node);
      if (fault) verdict = fmt::format("the first node that strays is {}: {}", node.label, *fault);
      // A node that is right clears those before it, and one that is wrong clears all others.
      const Nodes before = ancestors_of(network_, node.outputs);
      std::erase_if(suspects, [&](std::size_t suspect) {
        return suspect == middle || std::ranges::binary_search(before, suspect) != fault.has_value();
      });
    }
    return verdict;
  }

 private:
  std::optional<std::string> fault_of(const graph::Node& node) {
    probe_.outputs.clear();
    for (const graph::Id id : node.outputs) {
      const auto& [values, tolerance] = expected_[id];
      probe_.outputs.push_back({{{0, values.spec.elements()}}, values, tolerance});
    }
    try {
      Outcome unused;
      return check_case(device_, ending_at(test_, node.outputs), probe_, settings_, unused);
    } catch (const Unsupported&) {
      return std::nullopt;  // only the host computes it, or a forced variant applies to none of these nodes
    }
  }

  const Device& device_;
  const cases::Case& test_;
  const graph::Network& network_;
  const TestSettings& settings_;
  Workload probe_;
  std::vector<cases::Expected> expected_;  ///< by id
};

}  // namespace

std::string find_stray_node(const Device& device, const cases::Case& test, const Workload& workload,
                            const TestSettings& settings, const OnProgress& on_progress) {
  const bool asked = test.own_inputs && !test.outputs[0].data;
  if (!asked && reference::cost(*test.network, test.request).whole > kMaxUnaskedCost) return "";
  return StraySearch(device, test, workload, settings).run(on_progress);
}

}  // namespace wgops::harness
