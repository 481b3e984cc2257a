#include "cases/case.hpp"

#include "core/fail.hpp"
#include "ops/operator.hpp"

namespace wgops::cases {

std::string Case::where() const { return name.empty() ? file : fmt::format("{}: case '{}'", file, name); }

void Case::check() const {
  if (error) std::rethrow_exception(error);
}

Case failed_case(std::string file, std::string name) {
  Case test{.file = std::move(file), .name = std::move(name)};
  try {
    with_context(test.where(), [] { throw; });
  } catch (const Error&) {
    test.error = std::current_exception();
  }
  return test;
}

Case make_case(std::string name, Request request, std::uint64_t seed) {
  request.outputs = infer_outputs(request);
  request.op = ops::get_operator(request.op).id;
  Case test{.name = std::move(name), .request = std::move(request)};
  const bool only_moves = reference::arithmetic_error(test.request) == 0;
  for (std::size_t i = 0; i < test.request.inputs.size(); ++i) {
    const std::uint64_t own = seed * test.request.inputs.size() + i;
    test.inputs.push_back(only_moves ? Fill(fill::Bits{own}) : Fill(fill::Varied{own}));
  }
  test.outputs.resize(test.request.outputs.size(), {.allow_nan = only_moves});
  return test;
}

std::vector<HostTensor> make_inputs(const Case& test) {
  test.check();
  std::vector<HostTensor> inputs;
  inputs.reserve(test.inputs.size());
  for (std::size_t i = 0; i < test.inputs.size(); ++i) {
    inputs.push_back(make_tensor(test.request.inputs[i], test.inputs[i]));
  }
  return inputs;
}

std::vector<HostTensor> expected_outputs(const Case& test, std::span<const HostTensor> inputs) {
  test.check();
  bool all_given = true;
  for (const Expectation& output : test.outputs) all_given = all_given && output.data;
  auto outputs =
      all_given ? std::vector<HostTensor>(test.outputs.size()) : reference::evaluate(test.request, inputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (test.outputs[i].data) outputs[i] = make_tensor(test.request.outputs[i], *test.outputs[i].data);
  }
  return outputs;
}

HostTensor expected_sample(const Case& test, std::span<const std::uint64_t> indices) {
  test.check();
  if (const std::optional<Fill>& data = test.outputs[0].data) {
    const reference::Source source = make_source(test.request.outputs[0], *data);
    HostTensor sample({test.request.outputs[0].dtype, {std::ssize(indices)}});
    for (std::size_t i = 0; i < indices.size(); ++i) sample.set_bits(i, source(indices[i]));
    return sample;
  }
  std::vector<reference::Source> sources;
  sources.reserve(test.inputs.size());
  for (std::size_t i = 0; i < test.inputs.size(); ++i) {
    sources.push_back(make_source(test.request.inputs[i], test.inputs[i]));
  }
  return reference::sample(test.request, sources, indices);
}

}  // namespace wgops::cases
