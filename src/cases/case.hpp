#pragma once

#include <wgops/plan.hpp>

#include <exception>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cases/fill.hpp"

namespace wgops::cases {

/// What a case says about one output. `tolerance_for` settles what it leaves open.
struct Expectation {
  std::optional<Fill> data;  ///< absent: the CPU reference decides
  std::optional<double> tolerance;
  std::optional<double> relative_tolerance;
  bool allow_nan = false;
  bool by_value =
      false;  ///< the tolerances hold even for an operator that only moves data, as in ONNX's tests
};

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
  std::vector<Fill> inputs;          ///< one for each of `request.inputs`
  std::vector<Expectation> outputs;  ///< one for each of `request.outputs`

  KernelChoice kernel;         ///< `variant` and `tunables`, less the names that `LoadOptions` does not know
  TunableSpace tunable_space;  ///< the file's, overridden name by name by the case's; filtered likewise
  std::string preset;
  bool primary = false;
  std::optional<double> metric_bytes;  ///< the bandwidth metric's value
  std::vector<std::string> notices;    ///< to show to the user: ignored tunables, the reason of `skipGpu`

  /// "FILE: case 'NAME'", for messages.
  std::string where() const;
  /// Throws `error`, if there is one.
  void check() const;
};

/// A case that holds the exception being handled, with the file and the name put in front of its message.
Case failed_case(std::string file, std::string name = {});

/// A case for a request, checked against the reference: `fill::Bits` inputs if the operator only moves data,
/// otherwise `fill::Varied`. Throws for an invalid request.
Case make_case(std::string name, Request request, std::uint64_t seed = 0);

/// These allocate, so check the sizes against the device first.
std::vector<HostTensor> make_inputs(const Case& test);
/// Each output's own data, or else the reference's result for `inputs`.
std::vector<HostTensor> expected_outputs(const Case& test, std::span<const HostTensor> inputs);
/// The expected elements of the first output at the flat `indices`, as a tensor of rank 1. Makes no input.
HostTensor expected_sample(const Case& test, std::span<const std::uint64_t> indices);

/// The text of a case file that reads back as these cases, which are of one operator.
std::string to_case_file(std::span<const Case> cases);

}  // namespace wgops::cases
