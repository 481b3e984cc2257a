#pragma once

#include <wgops/model.hpp>
#include <wgops/plan.hpp>

#include <exception>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cases/fill.hpp"
#include "graph/network.hpp"

namespace wgops::cases {

/// What a case says about one output. `expect` decides what it leaves open.
struct Expectation {
  std::optional<Fill> data;  ///< absent: the CPU reference decides
  std::optional<double> tolerance;
  std::optional<double> relative_tolerance;
  bool allow_nan = false;
  bool by_value = false;  ///< even tolerances of 0 compare values, not bits, as in ONNX's tests
};

/// `Request::op` for a graph, in reports and in files.
inline constexpr std::string_view kGraphOp = "Graph";

using TunableSpace = std::map<std::string, Ints, std::less<>>;

/// A test or benchmark case. It holds recipes, not tensors, so it is small whatever its shapes.
struct Case {
  std::string file;
  std::string name;  ///< empty for an error that concerns a whole file
  /// An InvalidArgument or Unsupported that names the file and the case. If set, only `file` and `name`
  /// count.
  std::exception_ptr error;

  /// Valid, with the operator's full id, host-read operands as attributes, and `outputs` filled in.
  Request request;
  /// If set, the case runs this: `request` is then as `graph::resolve` takes it, and its `op` only a label.
  std::shared_ptr<const graph::Network> network = {};
  /// For a case from an ONNX file: reads `network` from it again, as a new process would.
  std::function<graph::Network()> reopen = {};
  std::vector<Fill> inputs;          ///< one for each of `request.inputs`
  std::vector<Expectation> outputs;  ///< one for each of `request.outputs`
  bool own_inputs = false;           ///< they are a user's data, which noise must not replace
  /// Replaces every tolerance: an output may stray by this share of its largest magnitude.
  std::optional<double> max_error = {};
  std::uint64_t max_loop_trips = ModelOptions().max_loop_trips;

  KernelChoice kernel;         ///< `variant` and `tunables`, less the names that `LoadOptions` does not know
  TunableSpace tunable_space;  ///< the file's, overridden name by name by the case's; filtered likewise
  std::string preset;
  bool primary = false;
  std::optional<double> metric_bytes;  ///< the bandwidth metric's value
  std::optional<double> metric_flops;  ///< the gflops metric's
  std::vector<std::string> notices;    ///< to show to the user: ignored tunables, the reason of `skipGpu`

  /// "FILE: case 'NAME'", for messages.
  std::string where() const;
  /// Throws `error`, if there is one.
  void check() const;

  std::string input_name(std::size_t position) const;
  std::string output_name(std::size_t position) const;
  /// For an input that holds a Gather's indices, the extent that they choose from.
  std::optional<std::int64_t> index_range(std::size_t input) const;
  /// False where noise cannot stand for an input's contents: they decide the work, or have a range of their
  /// own.
  bool takes_noise(std::size_t input) const;
  /// Whether it has an operator with long sums, whose reference is slow.
  bool has_sums() const;
  bool is_segmented() const { return network && network->is_segmented(); }
};

/// A case that holds the exception being handled, with the file and the name put in front of its message.
Case failed_case(std::string file, std::string name = {});

/// A case for a request, checked against the reference: `fill::Bits` inputs if the operator only moves data,
/// otherwise `fill::Varied`. Throws for an invalid request.
Case make_case(std::string name, Request request, std::uint64_t seed = 0,
               std::shared_ptr<const graph::Network> network = {});
/// Gives each input that has the default fill and a range of its own, as indices and variances have, a fill
/// within that range.
void draw_in_range(Case& test);

/// Gives the inputs `noise_fill` where they take it, and leaves the outputs to the reference and its
/// tolerances.
void use_noise(Case& test);

/// These allocate, so check the sizes against the device first.
std::vector<HostTensor> make_inputs(const Case& test);
/// Each output's own data, or else the reference's result for `inputs`.
std::vector<HostTensor> expected_outputs(const Case& test, std::span<const HostTensor> inputs);
/// These make no tensor.
std::vector<reference::Source> input_sources(const Case& test);

/// The text of a case file that reads back as these cases, which are of one operator, or all graphs.
std::string to_case_file(std::span<const Case> cases);

}  // namespace wgops::cases
