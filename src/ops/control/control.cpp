// The contracts of the operators that run subgraphs. graph/segments.hpp has what they do.
#include "core/fail.hpp"
#include "ops/common.hpp"

namespace wgops::ops {

Operators control_operators() {
  const auto control = [](std::string_view id, std::string_view summary, Operand input,
                          std::string_view outputs, std::vector<AttributeInfo> attributes) {
    input.repeats = true;
    return Operator{
        .id = id,
        .summary = summary,
        .dtypes = "all",
        .inputs = {input},
        .outputs = {{"outputs", "", outputs, true}},
        .attributes = std::move(attributes),
        .variants = {},
        .infer = [](const Request&) -> Specs { fail<Unsupported>("it runs only as a node of a model"); },
        .has_kernel = true,
        .folds = false,
        .controls = true};
  };
  return {control("ai.onnx.If", "Runs one of two graphs. The host waits for the condition.",
                  {"cond", "", "one bool"}, "those of the graph that ran",
                  {{"then_branch", "a graph"}, {"else_branch", "a graph"}}),
          control("ai.onnx.Loop",
                  "Runs a graph over and over. The host waits for each condition that the graph computes.",
                  {"inputs", "",
                   "the most trips and the first condition, both optional, and then the first states"},
                  "the last states, and then the graph's other outputs, stacked",
                  {{"body",
                    "a graph from the trip's number, the condition and the states, to the next condition and "
                    "states"}}),
          control("ai.onnx.Scan", "Runs a graph on each slice of some inputs.",
                  {"inputs", "", "the first states, and then those to slice"},
                  "the last states, and then the graph's other outputs, stacked",
                  {{"body", "a graph from the states and the slices to the next states"},
                   {"num_scan_inputs", "how many inputs are sliced"},
                   {"scan_input_axes", "integers (default 0)"},
                   {"scan_input_directions", "1 for each that is sliced from its end"},
                   {"scan_output_axes", "integers (default 0)"},
                   {"scan_output_directions", "1 for each that is stacked from its end"}}),
          // Its input, which the host reads from here on.
          control("wgops.Read", "", {"input"}, "", {}),
          // A new random uint32 for each run.
          control("wgops.Key", "", {"none"}, "", {})};
}

}  // namespace wgops::ops
