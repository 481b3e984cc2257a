#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <memory>
#include <sstream>

#include "cases/expected.hpp"
#include "cases/load.hpp"
#include "cases/metric.hpp"
#include "cases/operands.hpp"
#include "core/fail.hpp"
#include "fuzz/targets.hpp"
#include "io/npy.hpp"
#include "io/picture.hpp"
#include "onnx_reader/tensor_file.hpp"

namespace wgops::fuzz {

void case_file(std::string_view bytes) {
  const auto is_small = [](const TensorSpec& spec) { return spec.elements() <= 512; };
  for (const cases::Case& test : cases::parse_cases(bytes, "/f.json")) {
    if (test.error || !std::ranges::all_of(test.request.inputs, is_small) ||
        !is_small(test.request.outputs[0]))
      continue;
    const std::vector<HostTensor> inputs = cases::make_inputs(test);
    cases::compare(reference::evaluate(test.request, inputs)[0], cases::expected_outputs(test, inputs)[0],
                   cases::tolerance_for(test));

    const std::vector<cases::Case> again = cases::parse_cases(cases::to_case_file({&test, 1}), "/f.json");
    require(again.size() == 1 && !again[0].error, "a written case reads back");
    require(
        std::ranges::equal(cases::make_inputs(again[0]), inputs, {}, &HostTensor::data, &HostTensor::data),
        "a written case keeps its inputs");
  }
}

void metric(std::string_view bytes) {
  const cases::MetricScope scope{{{"n", 3}, {"t", "int16"}}, {{"x", {DType::float32, {2, 5}}}}};
  require(std::isfinite(cases::evaluate_metric(bytes, scope)), "a metric is finite");
}

void npy(std::string_view bytes) {
  std::istringstream stream{std::string(bytes)};
  const HostTensor tensor = io::read_npy(stream);
  require(tensor.data.size() == tensor.spec.bytes(), "an array has the bytes of its spec");
}

void picture(std::string_view bytes) {
  const std::optional<HostTensor> pixels =
      io::decode_picture(std::vector<unsigned char>(bytes.begin(), bytes.end()));
  require(!pixels || (pixels->spec.shape.size() == 3 && pixels->data.size() == pixels->spec.bytes()),
          "a picture has rows, columns, channels, and their bytes");
}

void tensor_proto(std::string_view bytes) {
  const auto read = [](std::string_view contents) {
    const std::filesystem::path file =
        std::filesystem::temp_directory_path() / fmt::format("wgops-fuzz-{}.pb", ::getpid());
    const auto remove = [](const std::filesystem::path* path) { std::filesystem::remove(*path); };
    const std::unique_ptr<const std::filesystem::path, decltype(remove)> removal(&file);
    std::ofstream(file, std::ios::binary) << contents;
    return io::read_tensor_proto(file);
  };
  const HostTensor tensor = read(bytes);
  require(tensor.data.size() == tensor.spec.bytes(), "a tensor has the bytes of its spec");
  const HostTensor again = read(io::tensor_proto_bytes("x", tensor));
  require(again.spec == tensor.spec && again.data == tensor.data, "a written tensor reads back");
}

/// The first byte picks one of Resize's attributes, which are of every type.
void attribute(std::string_view bytes) {
  if (bytes.empty()) return;
  const auto& known = ops::get_operator("Resize").attributes;
  Request request{
      "Resize", {{DType::float32, {3, 4}}}, {{"coordinate_transformation_mode", "tf_crop_and_resize"}}};
  const std::string name(known[static_cast<unsigned char>(bytes[0]) % known.size()].name);
  request.attributes[name] = cases::parse_attribute(bytes.substr(1));
  if (name != "sizes") request.attributes.emplace("scales", Floats{2, 0.5});
  infer_outputs(request);
}

}  // namespace wgops::fuzz
