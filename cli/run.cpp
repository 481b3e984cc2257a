// The command `run`.
#include <wgops/model.hpp>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <iostream>

#include "cases/operands.hpp"
#include "commands.hpp"
#include "core/fail.hpp"
#include "graph/plan.hpp"
#include "io/npy.hpp"
#include "io/onnx.hpp"
#include "io/picture.hpp"
#include "onnx_reader/tensor_file.hpp"
#include "runtime/hooks.hpp"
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

std::string extension_of(const std::string& file) {
  std::string extension = std::filesystem::path(file).extension().string();
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return extension;
}

bool is_picture_name(const std::string& file) {
  const std::string extension = extension_of(file);
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

std::vector<cases::NamedTensor> read_inputs(const Options& options, Console& console) {
  std::vector<cases::NamedTensor> tensors;
  for (const std::string& assignment : options.inputs) {
    const auto [name, file] = split_assignment("-i", assignment);
    console.progress(0, kStages, "reading " + file);
    if (std::optional<HostTensor> picture = io::read_picture(file)) {
      tensors.push_back({name, std::move(*picture), true});
    } else if (is_picture_name(file) && std::filesystem::is_regular_file(file)) {
      fail("{}: its contents are neither PNG nor JPEG", file);
    } else {
      tensors.push_back(
          {name, extension_of(file) == ".pb" ? io::read_tensor_proto(file) : io::read_npy(file)});
    }
  }
  return tensors;
}

struct Destinations {
  std::vector<std::size_t> positions;
  std::vector<std::string> paths;
  std::vector<io::OutputFile> files;
};

Destinations open_outputs(const Options& options, const std::optional<Graph>& model) {
  Destinations destinations;
  for (const std::string& assignment : options.outputs) {
    const auto [name, file] = split_assignment("-o", assignment);
    const std::size_t position =
        model ? with_context(options.op, [&] { return io::output_position(*model, name); })
              : ops::output_position(ops::get_operator(options.op), name);
    if (is_picture_name(file) && extension_of(file) != ".png")
      fail<Unsupported>("{}: pictures are written as .png", file);
    if (std::ranges::count(destinations.positions, position) > 0) fail("-o {} is given twice", name);
    destinations.positions.push_back(position);
    destinations.paths.push_back(file);
    destinations.files.emplace_back(file);
  }
  return destinations;
}

void check_outputs(const Destinations& destinations, const Request& request) {
  for (std::size_t i = 0; i < destinations.paths.size(); ++i) {
    const std::string& path = destinations.paths[i];
    const std::size_t position = destinations.positions[i];
    if (position >= request.outputs.size())
      fail("{}: that is output {}, but there are {}", path, position, request.outputs.size());
    if (is_picture_name(path)) with_context(path, [&] { io::check_picture(request.outputs[position]); });
  }
}

/// Frees each input as soon as it is on the device.
std::vector<Tensor> compute(const Device& device, cases::Call call, const KernelChoice& kernel) {
  const Request& request = call.request;
  // Its refusal names the operator and the operand, which that of an allocation could not.
  graph::make_plan(call.network.get(), request, {.limits = device.info().limits, .kernel = kernel});
  std::vector<Tensor> inputs;
  for (HostTensor& input : call.inputs) {
    inputs.push_back(device.upload(input.data, input.spec));
    input = {};
  }
  CallOptions options{.kernel = kernel};
  for (const TensorSpec& spec : request.outputs) options.outputs.push_back(device.empty(spec));
  return runtime::call(device,
                       {request.op, call.network ? runtime::load_network(device, *call.network) : nullptr},
                       inputs, request.attributes, options);
}

}  // namespace

Status run(const Options& options, Console& console) {
  const KernelChoice kernel = forced_kernel(options);
  Attributes attributes = parse_attributes(options);
  std::optional<Graph> model;
  if (extension_of(options.op) == ".onnx") model = read_onnx(options.op);
  Destinations destinations = open_outputs(options, model);
  std::vector<cases::NamedTensor> inputs = read_inputs(options, console);
  cases::Call call =
      model ? with_context(options.op,
                           [&] { return io::bind_model(std::move(*model), std::move(inputs), attributes); })
            : cases::bind_operands(ops::get_operator(options.op), std::move(attributes), std::move(inputs));
  check_outputs(destinations, call.request);

  const Device device = open_device(options, console, Purpose::running);
  if (device.info().software) console.notice("running on " + harness::describe(device.info()));
  console.progress(1, kStages, "running " + options.op);
  const std::vector<Tensor> outputs = compute(device, std::move(call), kernel);
  device.wait();

  console.progress(2, kStages, "writing");
  for (std::size_t i = 0; i < destinations.files.size(); ++i) {
    const Tensor& output = outputs[destinations.positions[i]];
    HostTensor result(output.spec());
    output.read(result.data);
    (is_picture_name(destinations.paths[i]) ? io::write_png : io::write_npy)(destinations.files[i], result);
  }
  io::OutputFile::commit_all(destinations.files);
  return Status::success;
}

Status stream_graph(const Options& options, Console& /*console*/) {
  io::write_graph(read_onnx(options.op), std::cout);
  return Status::success;
}

}  // namespace wgops::cli
