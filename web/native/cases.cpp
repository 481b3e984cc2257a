// What the page asks about case files: their cases, the inputs' bytes, and whether a result is right.
#include <algorithm>

#include "bridge.hpp"
#include "cases/expected.hpp"
#include "cases/load.hpp"
#include "graph/plan.hpp"
#include "harness/sample.hpp"

namespace wgops::web {
namespace {

using cases::Case;

std::vector<Case> file_cases;

/// The case at hand. A sampled one has noise for inputs, and only some of its elements are checked.
struct Current {
  Case test;
  bool sampled = false;
  std::vector<HostTensor> inputs;
  std::vector<reference::Indices> samples;
  std::vector<cases::Expected> expected;
  std::vector<graph::TensorInfo> tensors;
} current;

std::string read_file(const Json& request) {
  const std::span<const std::byte> bytes = bytes_of(request.at("text"));
  file_cases = cases::parse_cases({reinterpret_cast<const char*>(bytes.data()), bytes.size()},
                                  '/' + request.at("name").string(), {.is_tunable = kernels::is_tunable});
  return json_list(file_cases, [](const Case& test) {
    const bool expects =
        std::ranges::any_of(test.outputs, [](const cases::Expectation& output) { return bool(output.data); });
    return fmt::format(R"({{"op":{},"name":{},"expects":{}}})", json_string(test.request.op),
                       json_string(test.name), expects);
  });
}

/// The case as a file of its own, with no data, so that the page need not know every way to write one.
std::string outline(Case test) {
  std::ranges::fill(test.inputs, cases::fill::Varied{});
  std::ranges::fill(test.outputs, cases::Expectation{});
  return cases::to_case_file({&test, 1});
}

std::string open_case(const Json& request) {
  current = {file_cases.at(static_cast<std::size_t>(request.at("case").integer())),
             request.at("sampled").flag()};
  Case& test = current.test;
  test.check();
  if (current.sampled) use_noise(test);
  current.inputs = cases::make_inputs(test);
  for (std::size_t i = 0; current.sampled && i < test.outputs.size(); ++i)
    current.samples.push_back(harness::indices_of(harness::sample_runs(test.request.outputs[i].shape)));
  current.expected = expect(test, reference::sources_of(current.inputs), current.samples);

  std::vector<std::string> inputs;
  inputs.reserve(test.inputs.size());
  for (std::size_t i = 0; i < test.inputs.size(); ++i) {
    inputs.push_back(fmt::format(R"({{"name":{},"spec":{},"bytes":{}}})", json_string(test.input_name(i)),
                                 spec_json(test.request.inputs[i]), bytes_json(current.inputs[i].data)));
  }
  std::vector<std::string> constants;
  if (test.network) current.tensors = given_tensors(*test.network, test.request);
  for (graph::Id id = 0; id < current.tensors.size(); ++id) {
    const graph::TensorInfo& info = current.tensors[id];
    if (!info.data) continue;
    constants.push_back(fmt::format(R"({{"name":{},"spec":{},"bytes":{}}})",
                                    json_string(test.network->names[id]), spec_json(info.spec),
                                    bytes_json(info.data->data)));
  }
  return fmt::format(
      R"({{"outline":{},"inputs":[{}],"constants":[{}],"outputs":{},"outputNames":{}}})",
      json_string(outline(test)), fmt::join(inputs, ","), fmt::join(constants, ","),
      json_list(test.request.outputs, spec_json),
      json_list(test.network ? test.network->output_names() : std::vector<std::string>{}, json_string));
}

std::string check_output(const Json& request) {
  const Case& test = current.test;
  const auto output = static_cast<std::size_t>(request.at("output").integer());
  const std::span<const std::byte> bytes = bytes_of(request.at("bytes"));
  HostTensor got;
  got.spec = test.request.outputs.at(output);
  got.data.assign(bytes.begin(), bytes.end());
  const auto& [values, tolerance] = current.expected[output];
  std::optional<cases::Mismatch> mismatch;
  if (current.sampled) {
    const reference::Indices& indices = current.samples[output];
    HostTensor sample({got.spec.dtype, {std::ssize(indices)}});
    for (std::size_t i = 0; i < indices.size(); ++i) sample.set_bits(i, got.bits(indices[i]));
    mismatch = compare_sample(sample, values, tolerance, indices, got.spec.shape);
  } else {
    mismatch = compare(got, values, tolerance);
  }
  return mismatch ? json_string(fmt::format("{}: {}", test.output_name(output), to_string(*mismatch)))
                  : "null";
}

}  // namespace

std::string side_members() { return {}; }

std::string answer(std::string_view method, const Json& request) {
  if (method == "read") return read_file(request);
  if (method == "open") return open_case(request);
  if (method != "check") fail("there is no method '{}'", method);
  return check_output(request);
}

}  // namespace wgops::web
