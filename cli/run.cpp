// The command `run`.
#include <wgops/model.hpp>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "cases/operands.hpp"
#include "commands.hpp"
#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/needed.hpp"
#include "graph/index_check.hpp"
#include "graph/plan.hpp"
#include "harness/bind_model.hpp"
#include "io/npy.hpp"
#include "io/picture.hpp"
#include "onnx_reader/onnx_file.hpp"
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

struct Destination {
  std::string name;
  std::string path;
  std::size_t position = 0;  ///< among the call's outputs
};

/// The same for any two ways to name a file.
std::filesystem::path identity_of(const std::string& path) {
  std::error_code error;
  std::filesystem::path resolved = std::filesystem::absolute(path, error);
  constexpr int kMostLinks = 40;
  for (int i = 0; i < kMostLinks && std::filesystem::is_symlink(resolved, error); ++i)
    resolved = resolved.parent_path() / std::filesystem::read_symlink(resolved, error);
  resolved = std::filesystem::weakly_canonical(resolved, error);
  return error ? std::filesystem::path(path) : resolved;
}

/// A model's tensor goes by its own name or, if the model is one node, by the operator's.
std::string tensor_name(const Graph& model, const std::string& name) {
  if (model.nodes.size() != 1) return name;
  const Graph::Node& node = model.nodes[0];
  const ops::Operator* op = ops::find_operator(node.op);
  if (op == nullptr || std::ranges::count(node.outputs, name) > 0 ||
      std::ranges::count(model.outputs, name) > 0)
    return name;
  const std::optional<std::size_t> position = ops::find_output(*op, name);
  return position && *position < node.outputs.size() ? node.outputs[*position] : name;
}

/// A model will have just these outputs, in this order.
std::vector<Destination> parse_outputs(const Options& options, const Graph* model) {
  std::vector<Destination> destinations;
  std::set<std::string> names;
  std::set<std::filesystem::path> files;
  for (const std::string& assignment : options.outputs) {
    const auto [name, file] = split_assignment("-o", assignment);
    Destination destination{name, file, destinations.size()};
    if (model != nullptr) {
      destination.name = tensor_name(*model, name);
    } else {
      const ops::Operator& op = ops::get_operator(options.op);
      destination.position = ops::output_position(op, name);
      destination.name = ops::operand_name(op.outputs, destination.position);
    }
    if (is_picture_name(file) && extension_of(file) != ".png")
      fail<Unsupported>("{}: pictures are written as .png", file);
    if (!names.insert(destination.name).second) fail("-o {} is given twice", name);
    std::error_code ignored;
    if (!files.insert(identity_of(file)).second && !std::filesystem::is_other(file, ignored))
      fail("-o {}: {} is the file of another output too", name, file);
    destinations.push_back(std::move(destination));
  }
  return destinations;
}

void check_outputs(const std::vector<Destination>& destinations, const Request& request) {
  for (const auto& [name, path, position] : destinations) {
    if (position >= request.outputs.size())
      fail("{}: that is output {}, but there are {}", path, position, request.outputs.size());
    const TensorSpec& spec = request.outputs[position];
    if (is_picture_name(path)) with_context(path, [&] { io::check_picture(spec); });
    if (extension_of(path) == ".pb") with_context(path, [&] { io::check_tensor_proto(spec); });
  }
}

void write_output(const Destination& destination, io::OutputFile& file, const Tensor& output) {
  HostTensor result(output.spec());
  output.read(result.data);
  if (extension_of(destination.path) == ".pb") {
    file.write(io::tensor_proto_bytes(destination.name, result));
  } else {
    (is_picture_name(destination.path) ? io::write_png : io::write_npy)(file, result);
  }
}

OnProgress show_progress(Console& console, std::size_t stage) {
  return [&console, stage](const Progress& progress) {
    const std::uint64_t percent = progress.total == 0 ? 100 : 100 * progress.done / progress.total;
    console.progress(stage, kStages, fmt::format("{}: {}%", progress.step, percent));
  };
}

Graph read_model(io::OnnxFile file, const std::vector<Destination>& destinations, Console& console) {
  ModelOptions wanted{.on_progress = show_progress(console, 0)};
  std::ranges::transform(destinations, std::back_inserter(wanted.outputs), &Destination::name);
  return std::move(file).read(wanted);
}

/// Leaves out the inputs that these outputs do not need, given or not.
cases::Call bind_needed(Graph model, std::vector<cases::NamedTensor> tensors, Attributes values) {
  const NameSet needed = needed_tensors(model);
  std::erase_if(model.inputs, [&](const Graph::Input& input) {
    if (needed.contains(input.name)) return false;
    std::erase_if(tensors, [&](const cases::NamedTensor& given) { return given.name == input.name; });
    values.erase(input.name);
    return true;
  });
  return harness::bind_model(std::move(model), std::move(tensors), values);
}

void report_fault(const std::optional<std::string>& fault, const Options& options, Console& console) {
  if (!fault) return;
  if (options.check_indices) fail("{}", *fault);
  console.notice(fmt::format("warning: {}, and gives zeros", *fault));
}

/// A lone operator's indices are at hand.
std::optional<std::string> index_fault_of(const cases::Call& call) {
  const ops::Operator& op = ops::get_operator(call.request.op);
  if (!graph::takes_indices(op)) return {};
  const Shape& shape = call.request.inputs[0].shape;
  const std::int64_t axis = get_int(call.request.attributes, "axis").value_or(0);
  const auto fault = graph::index_fault(graph::index_range(call.inputs[1]),
                                        shape[axis < 0 ? axis + std::ssize(shape) : axis]);
  return fault ? std::optional(fmt::format("{}: {}", op.name(), *fault)) : std::nullopt;
}

/// Frees each input as soon as it is on the device.
std::vector<Tensor> upload_inputs(const Device& device, std::vector<HostTensor>& inputs) {
  std::vector<Tensor> tensors;
  for (HostTensor& input : inputs) {
    tensors.push_back(device.upload(input.data, input.spec));
    input = {};
  }
  return tensors;
}

std::vector<Tensor> run_operator(const Device& device, cases::Call call, const Options& options,
                                 Console& console) {
  const Request& request = call.request;
  CallOptions wanted{.kernel = forced_kernel(options)};
  if (request.outputs.empty())
    return device.call(request.op, upload_inputs(device, call.inputs), request.attributes, wanted);
  // Its refusal names the operator and the operand, which that of an allocation could not.
  ops::make_plan(request, {.limits = device.info().limits, .kernel = wanted.kernel});
  report_fault(index_fault_of(call), options, console);
  const std::vector<Tensor> inputs = upload_inputs(device, call.inputs);
  for (const TensorSpec& spec : request.outputs) wanted.outputs.push_back(device.empty(spec));
  return device.call(request.op, inputs, request.attributes, wanted);
}

std::vector<Tensor> run_model(const Device& device, cases::Call call, const Options& options,
                              Console& console) {
  graph::Network network = *std::exchange(call.network, nullptr);
  const graph::IndexCheck check(network);
  const runtime::Callee model{
      call.request.op,
      runtime::load_network(device, std::move(network), show_progress(console, 1), options.max_loop_trips)};
  std::vector<Tensor> outputs = runtime::call(device, model, upload_inputs(device, call.inputs),
                                              call.request.attributes, {.kernel = forced_kernel(options)});
  Ints values;
  for (const Tensor& added : std::span(outputs).last(check.outputs().size()))
    std::ranges::copy(added.download<std::int64_t>(), std::back_inserter(values));
  report_fault(check.first_fault(values), options, console);
  return outputs;
}

}  // namespace

Status run(const Options& options, Console& console) {
  forced_kernel(options);
  Attributes attributes = parse_attributes(options);
  std::optional<io::OnnxFile> file;
  if (extension_of(options.op) == ".onnx") {
    console.progress(0, kStages, "reading " + options.op);
    file.emplace(options.op);
    for (const std::string& notice : file->outline().notices)
      console.notice(fmt::format("{}: {}", options.op, notice));
  }
  const std::vector<Destination> destinations = parse_outputs(options, file ? &file->outline() : nullptr);
  std::vector<io::OutputFile> files;
  files.reserve(destinations.size());
  for (const Destination& destination : destinations) files.emplace_back(destination.path);

  std::optional<Graph> model;
  if (file) model = read_model(std::move(*file), destinations, console);
  std::vector<cases::NamedTensor> inputs = read_inputs(options, console);
  cases::Call call =
      model ? with_context(options.op,
                           [&] { return bind_needed(std::move(*model), std::move(inputs), attributes); })
            : cases::bind_operands(ops::get_operator(options.op), std::move(attributes), std::move(inputs));
  if (!call.request.outputs.empty()) check_outputs(destinations, call.request);

  const Device device = open_device(options, console, Purpose::running);
  if (device.info().software) console.notice("running on " + harness::describe(device.info()));
  console.progress(1, kStages, "running " + options.op);
  const std::vector<Tensor> outputs =
      (model ? run_model : run_operator)(device, std::move(call), options, console);
  device.wait();
  Request done;
  std::ranges::transform(outputs, std::back_inserter(done.outputs), &Tensor::spec);
  check_outputs(destinations, done);

  console.progress(2, kStages, "writing");
  for (std::size_t i = 0; i < files.size(); ++i)
    write_output(destinations[i], files[i], outputs[destinations[i].position]);
  io::OutputFile::commit_all(files);
  return Status::success;
}

}  // namespace wgops::cli
