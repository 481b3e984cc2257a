#include <algorithm>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "io/onnx.hpp"

namespace wgops::io {
namespace {

namespace fs = std::filesystem;
using cases::NamedTensor;

/// The graph's name for what the user calls `name`.
std::string graph_name(const Model& model, const std::string& name) {
  if (std::ranges::count(model.inputs, name, &Model::Input::name) > 0 ||
      std::ranges::count(model.graph_inputs, name, &Model::Declaration::name) > 0) {
    return name;
  }
  const std::optional<std::size_t> position = cases::find_operand(model.op->inputs, name);
  const std::string_view operand = position ? model.op->inputs[*position].name : name;
  std::vector<std::string_view> known;
  for (const Model::Input& input : model.inputs) {
    if (input.operand == operand) return input.name;
    known.push_back(input.name);
  }
  fail("the model has no input '{}'; it has {}", name, fmt::join(known, ", "));
}

void check_declared(const Model& model, const NamedTensor& given) {
  const auto declared = std::ranges::find(model.graph_inputs, given.name, &Model::Declaration::name);
  if (declared == model.graph_inputs.end()) return;
  const TensorSpec& spec = given.tensor.spec;
  const TensorSpec wanted{declared->dtype.value_or(spec.dtype), declared->shape.value_or(spec.shape)};
  const auto fits = [](std::int64_t extent, std::int64_t own) { return extent < 0 || extent == own; };
  if (wanted.dtype != spec.dtype || !std::ranges::equal(wanted.shape, spec.shape, fits)) {
    fail("input '{}' is {}, but the model declares {}", given.name, to_string(spec), to_string(wanted));
  }
}

cases::Call bind_tensors(Model model, std::vector<NamedTensor> tensors) {
  for (auto given = tensors.begin(); given != tensors.end(); ++given) {
    given->name = graph_name(model, given->name);
    if (std::ranges::count(tensors.begin(), given, given->name, &NamedTensor::name) > 0) {
      fail("input '{}' is given twice", given->name);
    }
    check_declared(model, *given);
  }
  std::ranges::move(model.constants, std::back_inserter(tensors));

  std::vector<NamedTensor> operands;
  for (auto input = model.inputs.begin(); input != model.inputs.end(); ++input) {
    const auto found = std::ranges::find(tensors, input->name, &NamedTensor::name);
    if (found == tensors.end()) fail("input '{}' is missing", input->name);
    const bool read_again =
        std::ranges::count(input + 1, model.inputs.end(), input->name, &Model::Input::name) > 0;
    operands.push_back({input->operand, read_again ? HostTensor(found->tensor) : std::move(found->tensor)});
  }
  return cases::bind_operands(*model.op, std::move(model.attributes), std::move(operands));
}

bool is_constant(const Model& model, const std::string& name) {
  return std::ranges::count(model.constants, name, &NamedTensor::name) > 0;
}

cases::Case data_set_case(const Model& model, const fs::path& folder) {
  std::vector<NamedTensor> tensors;
  for (const Model::Declaration& input : model.graph_inputs) {
    const fs::path file = folder / fmt::format("input_{}.pb", tensors.size());
    // An input that has a constant is numbered only if there are files enough for all.
    std::error_code ignored;
    const bool all_given =
        fs::exists(folder / fmt::format("input_{}.pb", model.graph_inputs.size() - 1), ignored);
    if (all_given || !is_constant(model, input.name))
      tensors.push_back({input.name, read_tensor_proto(file)});
  }
  cases::Call call = bind_tensors(model, std::move(tensors));
  cases::Case test{.request = std::move(call.request)};
  for (HostTensor& input : call.inputs) test.inputs.push_back(cases::listed(std::move(input)));
  for (std::size_t i = 0; i < model.outputs.size(); ++i) {
    HostTensor expected = read_tensor_proto(folder / fmt::format("output_{}.pb", i));
    test.request.outputs[i] = expected.spec;
    test.outputs.push_back({.data = cases::listed(std::move(expected)),
                            .tolerance = 1e-7,
                            .relative_tolerance = 1e-3,
                            .allow_nan = true,
                            .by_value = true});
  }
  infer_outputs(test.request);
  return test;
}

cases::Case declared_case(const Model& model) {
  Request request{.op = std::string(model.op->id), .attributes = model.attributes};
  std::vector<const HostTensor*> constants;
  for (const Model::Input& input : model.inputs) {
    const auto constant = std::ranges::find(model.constants, input.name, &NamedTensor::name);
    const HostTensor* tensor = constant == model.constants.end() ? nullptr : &constant->tensor;
    if (cases::is_host_operand(*model.op, input.operand)) {
      if (tensor == nullptr) fail("input '{}' is no constant, and no test_data_set_* gives it", input.name);
      cases::add_host_operand(request.attributes, input.operand, *tensor);
      continue;
    }
    const auto declared = std::ranges::find(model.graph_inputs, input.name, &Model::Declaration::name);
    if (tensor == nullptr && (declared == model.graph_inputs.end() || !declared->dtype || !declared->shape ||
                              std::ranges::count(*declared->shape, -1) > 0)) {
      fail("input '{}' has no fixed dtype and shape, and no test_data_set_* gives it", input.name);
    }
    request.inputs.push_back(tensor != nullptr ? tensor->spec
                                               : TensorSpec{*declared->dtype, *declared->shape});
    constants.push_back(tensor);
  }
  cases::Case test = cases::make_case("", std::move(request));
  for (std::size_t i = 0; i < constants.size(); ++i) {
    if (constants[i] != nullptr) test.inputs[i] = cases::listed(*constants[i]);
  }
  return test;
}

std::vector<fs::path> data_sets(const fs::path& folder) {
  std::vector<fs::path> sets;
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    if (entry->path().filename().string().starts_with("test_data_set_")) sets.push_back(entry->path());
  }
  std::ranges::sort(sets);
  return sets;
}

}  // namespace

cases::Call bind_model(Model model, std::vector<NamedTensor> tensors) {
  const std::string file = model.file;
  return with_context(file, [&] { return bind_tensors(std::move(model), std::move(tensors)); });
}

std::size_t output_position(const Model& model, std::string_view name) {
  const auto found = std::ranges::find(model.outputs, name);
  if (found != model.outputs.end()) return found - model.outputs.begin();
  if (const auto position = cases::find_operand(model.op->outputs, name)) return *position;
  fail("{}: the model has no output '{}'; it has {}", model.file, name, fmt::join(model.outputs, ", "));
}

std::vector<cases::Case> load_onnx_cases(const fs::path& path) {
  const std::vector<fs::path> sets =
      path.filename() == "model.onnx" ? data_sets(path.parent_path()) : std::vector<fs::path>();
  std::error_code ignored;
  const fs::path folder = fs::absolute(path, ignored).lexically_normal().parent_path();
  const std::string name = (sets.empty() ? path.stem() : folder.filename()).string();
  Model model;
  try {
    model = read_model(path);
  } catch (const Error&) {
    return {{.file = path.string(), .name = name, .error = std::current_exception()}};
  }

  std::vector<cases::Case> tests;
  for (std::size_t i = 0; i < std::max<std::size_t>(sets.size(), 1); ++i) {
    const std::string own = sets.size() > 1 ? fmt::format("{}/{}", name, sets[i].filename().string()) : name;
    try {
      tests.push_back(sets.empty() ? declared_case(model) : data_set_case(model, sets[i]));
      tests.back().file = model.file;
      tests.back().name = own;
    } catch (const Error&) {
      tests.push_back(cases::failed_case(model.file, own));
    }
  }
  return tests;
}

}  // namespace wgops::io
