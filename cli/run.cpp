// The command `run`.
#include <algorithm>
#include <filesystem>

#include "cases/operands.hpp"
#include "commands.hpp"
#include "core/fail.hpp"
#include "io/npy.hpp"
#include "io/onnx.hpp"
#include "setup.hpp"

namespace wgops::cli {
namespace {

/// Reading, computing, writing.
constexpr std::size_t kStages = 3;

Attributes parse_attributes(const Options& options) {
  Attributes attributes;
  for (const std::string& assignment : options.attributes) {
    const auto [name, text] = split_assignment("-a", assignment);
    const Attribute value = with_context("-a " + name, [&] { return cases::parse_attribute(text); });
    if (!attributes.emplace(name, value).second) fail("-a {} is given twice", name);
  }
  return attributes;
}

std::vector<cases::NamedTensor> read_inputs(const Options& options, Console& console) {
  std::vector<cases::NamedTensor> tensors;
  for (const std::string& assignment : options.inputs) {
    const auto [name, file] = split_assignment("-i", assignment);
    console.progress(0, kStages, "reading " + file);
    tensors.push_back({name, file.ends_with(".pb") ? io::read_tensor_proto(file) : io::read_npy(file)});
  }
  return tensors;
}

struct Destinations {
  std::vector<std::size_t> positions;
  std::vector<io::OutputFile> files;
};

Destinations open_outputs(const Options& options, const ops::Operator& op,
                          const std::optional<io::Model>& model) {
  Destinations destinations;
  for (const std::string& assignment : options.outputs) {
    const auto [name, file] = split_assignment("-o", assignment);
    const std::size_t position = model ? io::output_position(*model, name) : cases::output_position(op, name);
    if (std::ranges::count(destinations.positions, position) > 0) fail("-o {} is given twice", name);
    destinations.positions.push_back(position);
    destinations.files.emplace_back(file);
  }
  return destinations;
}

/// Frees each input as soon as it is on the device.
std::vector<Tensor> compute(const Device& device, cases::Call call, const KernelChoice& kernel) {
  const Request& request = call.request;
  // Its refusal names the operator and the operand, which that of an allocation could not.
  ops::make_plan(request, {.limits = device.info().limits, .kernel = kernel});
  std::vector<Tensor> inputs;
  for (HostTensor& input : call.inputs) {
    inputs.push_back(device.upload(input.data, input.spec));
    input = {};
  }
  CallOptions options{.kernel = kernel};
  for (const TensorSpec& spec : request.outputs) options.outputs.push_back(device.empty(spec));
  return device.call(request.op, inputs, request.attributes, options);
}

}  // namespace

Status run(const Options& options, Console& console) {
  const KernelChoice kernel = forced_kernel(options);
  Attributes attributes = parse_attributes(options);
  std::optional<io::Model> model;
  if (options.op.ends_with(".onnx")) {
    model = io::read_model(options.op);
    for (const auto& [name, value] : attributes) model->attributes[name] = value;
  }
  const ops::Operator& op = model ? *model->op : ops::get_operator(options.op);
  Destinations destinations = open_outputs(options, op, model);
  cases::Call call = model ? io::bind_model(std::move(*model), read_inputs(options, console))
                           : cases::bind_operands(op, std::move(attributes), read_inputs(options, console));

  const Device device = open_device(options, console, Purpose::running);
  if (device.info().software) console.notice("running on " + harness::describe(device.info()));
  console.progress(1, kStages, fmt::format("running {}", op.name()));
  const std::vector<Tensor> outputs = compute(device, std::move(call), kernel);
  device.wait();

  console.progress(2, kStages, "writing");
  for (std::size_t i = 0; i < destinations.files.size(); ++i) {
    const Tensor& output = outputs[destinations.positions[i]];
    HostTensor result(output.spec());
    output.read(result.data);
    io::write_npy(destinations.files[i], result);
  }
  io::OutputFile::commit_all(destinations.files);
  return Status::success;
}

}  // namespace wgops::cli
