#include "io/onnx.hpp"

#include <onnx/defs/parser.h>

#include <wgops/model.hpp>

#include <set>

#include "cases/compare.hpp"
#include "host_support.hpp"
#include "reference/graph.hpp"

using namespace wgops;
using namespace wgops::io;
using namespace wgops::testing;

namespace {

constexpr DType kFloat = DType::float32;

/// From ONNX's text form of a graph.
onnx::ModelProto model_of(int opset, const std::string& graph) {
  onnx::ModelProto model;
  const std::string text = "<ir_version: 8, opset_import: [\"\" : " + std::to_string(opset) + "]> g " + graph;
  const auto status = onnx::OnnxParser::Parse(model, text.c_str());
  INFO(status.ErrorMessage());
  REQUIRE(status.IsOK());
  return model;
}

Graph load(const onnx::ModelProto& model) {
  const TemporaryFolder folder;
  return read_onnx(folder.add("m.onnx", model.SerializeAsString()));
}

Values run(Graph model, std::vector<cases::NamedTensor> tensors) {
  const cases::Call call = bind_model(std::move(model), std::move(tensors));
  return values_of(reference::evaluate(*call.network, call.request, call.inputs)[0]);
}

const char* const kTile = "(float[N] a) => (float[M] b) <int64[1] r = {2}> { b = Tile(a, r) }";

}  // namespace

TEST_CASE("The reference passes ONNX's node tests, but for the two known differences") {
  int count = 0;
  std::set<std::string> different;
  for (const auto& entry : std::filesystem::directory_iterator(WGOPS_ONNX_NODE_TESTS)) {
    for (const cases::Case& test : load_onnx_cases(entry.path() / "model.onnx")) {
      if (test.error) continue;
      const std::vector<HostTensor> inputs = cases::make_inputs(test);
      const std::vector<HostTensor> got = reference::evaluate(*test.network, test.request, inputs);
      for (std::size_t i = 0; i < got.size(); ++i) {
        if (cases::compare(got[i], cases::expected_outputs(test, inputs)[i], cases::tolerance_for(test, i)))
          different.insert(test.name);
      }
      ++count;
    }
  }
  CHECK(count >= 490);
  CHECK(different == std::set<std::string>{"test_resize_downsample_scales_cubic_align_corners",
                                           "test_resize_downsample_scales_linear_align_corners"});
}

TEST_CASE("Host-read operands may be initializers, Constant nodes or inputs") {
  const HostTensor a = tensor_of(kFloat, {2}, {1, 2});
  const Values twice{1, 2, 1, 2};
  CHECK(run(load(model_of(13, kTile)), {{"a", a}}) == twice);
  CHECK(run(load(model_of(13, kTile)), {{"input", a}, {"repeats", tensor_of(DType::int32, {1}, {1})}}) ==
        Values{1, 2});
  for (const std::string value : {"value = int64[1] {2}", "value_ints = [2]"}) {
    CHECK(run(load(model_of(13,
                            "(float[N] a) => (float[M] b) { r = Constant<" + value + ">() b = Tile(a, r) }")),
              {{"a", a}}) == twice);
  }
  const Graph supplied =
      load(model_of(19, "(float[2] a, int64[1] s) => (float[M] b) { b = Resize(a, , , s) }"));
  CHECK(run(supplied, {{"a", a}, {"s", tensor_of(DType::int64, {1}, {4})}}) == Values{1, 1, 2, 2});
  CHECK(output_position(supplied, "b") == output_position(supplied, "Y"));
  check_refused([&] { run(supplied, {{"a", a}}); }, {"input 's' is missing"});
  check_refused([&] { run(supplied, {{"q", a}}); }, {"no input 'q'", "a, s"});
  check_refused([&] { run(supplied, {{"a", HostTensor({kFloat, {3}})}}); },
                {"float32[3]", "declares float32[2]"});

  const Graph reused = load(model_of(16, "(bool[2] c, float[2] a) => (float[2] b) { b = Where(c, a, a) }"));
  CHECK(run(reused, {{"c", tensor_of(DType::boolean, {2}, {1, 0})}, {"a", a}}) == Values{1, 2});
}

TEST_CASE("Older opsets keep their meaning") {
  const auto resize = [](int opset, const std::string& rest, const Values& x) {
    return run(load(model_of(opset, "(float[N] a) => (float[M] b) " + rest)),
               {{"a", tensor_of(kFloat, {std::ssize(x)}, x)}});
  };
  CHECK(resize(10, "<float[1] s = {0.75}> { b = Resize(a, s) }", {0, 10, 20, 30, 40, 50, 60, 70}) ==
        Values{0, 20, 30, 40, 60, 70});
  CHECK(resize(9, "<float[1] s = {2}> { b = Upsample<mode = \"linear\">(a, s) }", {0, 10}) ==
        Values{0, 5, 10, 10});
  CHECK(resize(7, "{ b = Upsample<scales = [1.5]>(a) }", {0, 10}) == Values{0, 0, 10});
  CHECK(resize(11, "<float[0] e = {}, int64[1] s = {3}> { b = Resize(a, e, e, s) }", {0, 10}) ==
        Values{0, 0, 10});
  CHECK(resize(2, "{ b = Pad<pads = [1, 0], value = 7.0>(a) }", {1}) == Values{7, 1});
  CHECK(resize(6, "{ b = Clip<max = 2.0>(a) }", {1, 3}) == Values{1, 2});
  CHECK(resize(9, "{ b = Slice<starts = [1], ends = [2]>(a) }", {1, 3}) == Values{3});
}

TEST_CASE("A model with no data set is tested on its declared shapes") {
  const TemporaryFolder folder;
  const auto fixed = model_of(13, "(float[2, 3] a) => (float[3, 2] b) { b = Transpose(a) }");
  CHECK(load_onnx_cases(folder.add("m.onnx", fixed.SerializeAsString())).at(0).request.outputs.at(0).shape ==
        Shape{3, 2});
  const auto open = folder.add("open.onnx", model_of(13, kTile).SerializeAsString());
  check_refused([&] { load_onnx_cases(open).at(0).check(); },
                {"open.onnx", "input 'a' has no fixed", "--dim N="});
  CHECK(load_onnx_cases(open, {{"N", 5}}).at(0).request.outputs.at(0).shape == Shape{10});
}

TEST_CASE("Bad models are refused by name") {
  const TemporaryFolder folder;
  const std::string whole = model_of(13, kTile).SerializeAsString();
  for (std::size_t length = 0; length < whole.size(); ++length) {
    check_refused([&] { read_onnx(folder.add("cut.onnx", whole.substr(0, length))); },
                  {"cut.onnx", "truncated"});
  }
  check_refused<Unsupported>(
      [] {
        load(model_of(13, "(string[1] a) => (float[1] b) { s = Softmax(a) t = Relu(s) b = MatMul(t, t) }"));
      },
      {"m.onnx", "ai.onnx.MatMul, ai.onnx.Softmax"});
  check_refused<Unsupported>(
      [] { load(model_of(13, "(string[1] a) => (string[1] b) { b = Transpose(a) }")); },
      {"input 'a'", "STRING"});

  onnx::ModelProto model = model_of(13, kTile);
  onnx::TensorProto& repeats = *model.mutable_graph()->mutable_initializer(0);
  repeats.set_dims(0, 30000000000);
  check_refused([&] { load(model); }, {"constant 'r'", "has 1 values"});
  repeats.set_raw_data("abc");
  check_refused([&] { load(model); }, {"constant 'r'", "raw_data has 3 bytes"});
}

TEST_CASE("External data is confined to the model's folder") {
  const TemporaryFolder folder;
  const std::string three("skip\3\0\0\0\0\0\0\0", 12);
  folder.add("model/data/r.bin", three);
  folder.add("model-2/r.bin", three);
  std::filesystem::create_symlink("../model-2/r.bin", folder / "model/link.bin");
  std::filesystem::create_directory_symlink("../model-2", folder / "model/up");
  const auto read = [&](const std::string& location, const std::string& offset = "4") {
    onnx::ModelProto model = model_of(13, kTile);
    onnx::TensorProto& repeats = *model.mutable_graph()->mutable_initializer(0);
    repeats.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair{"location", location}, std::pair{"offset", offset}}) {
      auto& entry = *repeats.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    HostTensor tensor({DType::int64, {1}});
    tensor.data = read_onnx(folder.add("model/m.onnx", model.SerializeAsString())).constants.at(0).data;
    return values_of(tensor);
  };
  CHECK(read("data/r.bin") == Values{3});
  for (const std::string& outside :
       std::vector<std::string>{"../model-2/r.bin", folder / "model-2/r.bin", "link.bin", "up/r.bin"}) {
    check_refused([&] { read(outside); }, {"m.onnx", "constant 'r'", "outside the model's folder"});
  }
  check_refused([&] { read("gone/../link.bin"); }, {"gone/../link.bin"});
  check_refused([&] { read("data/r.bin", "5"); }, {"truncated"});
  check_refused([&] { read("data/r.bin", "-1"); }, {"offset", "-1"});
}
