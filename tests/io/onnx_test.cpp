#include <onnx/defs/parser.h>

#include <wgops/model.hpp>

#include <map>
#include <set>

#include "cases/expected.hpp"
#include "core/fail.hpp"
#include "harness/bind_model.hpp"
#include "harness/onnx_cases.hpp"
#include "host_support.hpp"
#include "reference/graph.hpp"

using namespace wgops;
using namespace wgops::harness;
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

/// Of a model whose first input is `a`.
Values run_on(int opset, const std::string& graph, const Shape& shape, const Values& a) {
  return run(load(model_of(opset, graph)), {{"a", tensor_of(kFloat, shape, a)}});
}

std::span<const std::byte> bytes_of(const std::string& text) { return std::as_bytes(std::span(text)); }

void make_external(onnx::TensorProto& tensor, const std::string& location, const std::string& offset) {
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  for (const auto& [key, value] : {std::pair{"location", location}, std::pair{"offset", offset}}) {
    auto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
}

const char* const kTile = "(float[N] a) => (float[M] b) <int64[1] r = {2}> { b = Tile(a, r) }";

}  // namespace

TEST_CASE("The reference passes ONNX's node tests, but for the known differences") {
  int count = 0;
  std::set<std::string> different;
  for (const auto& entry : std::filesystem::directory_iterator(WGOPS_ONNX_NODE_TESTS)) {
    for (const cases::Case& test : load_onnx_cases(entry.path() / "model.onnx")) {
      // A model with branches, loops or counted shapes has no reference.
      if (test.error || test.is_segmented()) continue;
      const std::vector<HostTensor> inputs = cases::make_inputs(test);
      if (test.name.starts_with("test_training_dropout") &&
          test.name.find("zero_ratio") == std::string::npos) {
        check_refused<Error>([&] { reference::evaluate(*test.network, test.request, inputs); },
                             {"only infers"});
        continue;
      }
      const std::vector<HostTensor> got = reference::evaluate(*test.network, test.request, inputs);
      for (std::size_t i = 0; i < got.size(); ++i) {
        if (cases::compare(got[i], cases::expected_outputs(test, inputs)[i], cases::tolerance_for(test, i)))
          different.insert(test.name);
      }
      ++count;
    }
  }
  CHECK(count >= 800);
  // docs/operators.md explains these.
  CHECK(different == std::set<std::string>{"test_bernoulli_seed_expanded", "test_dft_inverse",
                                           "test_dft_inverse_opset19",
                                           "test_resize_downsample_scales_cubic_align_corners",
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

TEST_CASE("Older opsets broadcast from an axis") {
  const std::string head = "(float[1, 2, 2] a) => (float[1, 2, 2] b) <float[2] w = {10, 20}> ";
  const Values a{-1, -2, -3, 4};
  CHECK(run_on(6, head + "{ b = Add<broadcast = 1, axis = 1>(a, w) }", {1, 2, 2}, a) == Values{9, 8, 17, 24});
  CHECK(run_on(6, head + "{ b = Add<broadcast = 1>(a, w) }", {1, 2, 2}, a) == Values{9, 18, 7, 24});
  CHECK(run_on(6, head + "{ b = PRelu(a, w) }", {1, 2, 2}, a) == Values{-10, -20, -60, 4});
  CHECK(run_on(7, head + "{ b = PRelu(a, w) }", {1, 2, 2}, a) == Values{-10, -40, -30, 4});
  CHECK(run_on(5, head + "{ i = Cast<to = \"INT8\">(a) b = Cast<to = \"FLOAT\">(i) }", {1, 2, 2}, a) == a);
}

TEST_CASE("Older opsets normalise as they did") {
  const std::string head = "(float[1, 2, 2] a) => (float[1, 2, 2] b) ";
  CHECK(run_on(11, head + "{ b = Softmax(a) }", {1, 2, 2}, {3, 3, 3, 3}) == Values{0.25, 0.25, 0.25, 0.25});
  CHECK(run_on(13, head + "{ b = Softmax(a) }", {1, 2, 2}, {3, 3, 3, 3}) == Values{0.5, 0.5, 0.5, 0.5});
  CHECK(run_on(18,
               "(float[1, 4] a) => (float[1, 4] b) <float[2] s = {2, 3}, float[2] t = {10, 20}> "
               "{ b = GroupNormalization<num_groups = 2, epsilon = 0.0>(a, s, t) }",
               {1, 4}, {0, 2, 7, 5}) == Values{8, 12, 23, 17});
  CHECK(run_on(7,
               head + "<float[2, 2] m = {1, 2, 3, 4}, float[2, 2] v = {4, 4, 16, 16}> "
                      "{ b = BatchNormalization<spatial = 0, epsilon = 0.0>(a, v, m, m, v) }",
               {1, 2, 2}, {5, 5, 5, 5}) == Values{9, 8, 11, 8});
  CHECK(run_on(6, head + "{ t, mask = Dropout<is_test = 1, ratio = 0.5>(a) b = Add(t, mask) }", {1, 2, 2},
               {1, 2, 3, 4}) == Values{2, 3, 4, 5});
}

TEST_CASE("A BatchNormalization may use its batch's statistics, but not give running ones") {
  const std::string head =
      "(float[2, 2, 1] a) => (float[2, 2, 1] b) <float[2] s = {2, 3}, float[2] t = {10, 20}> ";
  for (const auto& [opset, node] : std::map<int, std::string>{
           {9, "y, m, v, n, w = BatchNormalization<epsilon = 0.0>(a, s, t, t, s)"},
           {15, "y, m, v = BatchNormalization<epsilon = 0.0, training_mode = 1>(a, s, t, t, s)"}}) {
    CHECK(run_on(opset, fmt::format("{}{{ {} b = Identity(y) }}", head, node), {2, 2, 1}, {1, 9, 5, 1}) ==
          Values{8, 23, 12, 17});
    check_refused<Error>(
        [&] { run_on(opset, fmt::format("{}{{ {} b = Add(y, m) }}", head, node), {2, 2, 1}, {1, 9, 5, 1}); },
        {"BatchNormalization", "only infers"});
  }
}

TEST_CASE("The highest import of a domain counts, and a newer opset is a notice") {
  onnx::ModelProto model = model_of(9, "(float[1] a) => (float[1] b) { b = Neg(a) }");
  CHECK(load(model).notices.empty());
  for (const int version : {99, 11}) {
    auto& import = *model.add_opset_import();
    import.set_domain("ai.onnx");
    import.set_version(version);
  }
  const Graph graph = load(model);
  CHECK(graph.opsets.at("ai.onnx") == 99);
  CHECK(graph.notices.at(0).starts_with("opset 99 is newer"));
}

TEST_CASE("Nodes may come in any order, but for a cycle") {
  CHECK(run_on(13, "(float[2] a) => (float[2] b) { b = Add(c, d) d = Mul(c, c) c = Neg(a) }", {2}, {2, 3}) ==
        Values{2, 6});
  check_refused([] { run_on(13, "(float[1] a) => (float[1] b) { b = Add(a, c) c = Neg(b) }", {1}, {2}); },
                {"Add 'b'", "'c' is no input"});
}

TEST_CASE("An empty auto_pad is the default") {
  const std::string pool = R"(b = MaxPool<auto_pad = "", kernel_shape = [2], pads = [1, 0]>(a))";
  CHECK(run_on(13, "(float[1, 1, 3] a) => (float[1, 1, 3] b) { " + pool + " }", {1, 1, 3}, {2, 3, 1}) ==
        Values{2, 3, 3});
}

TEST_CASE("Local functions are inlined, within limits") {
  const std::string head = "(float[2] a) => (float[2] b) ";
  const std::string local = R"(<domain: "local", opset_import: ["" : 18]> )";
  const std::string functions =
      local +
      "Leak<slope>(x) => (y, same) { t = LeakyRelu<alpha: float = @slope>(x) y = Neg(t) same = Neg(y) }" +
      local +
      "Outer<s: float = 0.5>(x, top) => (y) { t = local.Leak<slope: float = @s>(x) y = Clip(t, , top) }";
  CHECK(run_on(18, head + "{ t = local.Outer(a) b = local.Outer<s = 0.25>(t) }" + functions, {2}, {-4, 8}) ==
        Values{-2, 2});

  check_refused<Unsupported>(
      [&] { load(model_of(18, head + "{ b = local.F(a) }" + local + "F(x) => (y) { y = local.F(x) }")); },
      {"'F' is recursive"});
  std::string doubling = head + "{ b = local.F40(a) }" + local + "F0(x) => (y) { y = Neg(x) }";
  for (int i = 0; i < 40; ++i)
    doubling += fmt::format("{0} F{1}(x) => (y) {{ t = local.F{2}(x) y = local.F{2}(t) }}", local, i + 1, i);
  check_refused<Unsupported>([&] { load(model_of(18, doubling)); }, {"functions expand past the limit"});
}

TEST_CASE("A sparse initializer is made dense") {
  const auto added = [](const Shape& shape, const Ints& indices) {
    onnx::ModelProto model = model_of(13, "(float[2, 2] a) => (float[2, 2] b) { b = Add(a, w) }");
    onnx::SparseTensorProto& sparse = *model.mutable_graph()->add_sparse_initializer();
    REQUIRE(onnx::OnnxParser::Parse(*sparse.mutable_values(), "float[2] w = {5, 7}").IsOK());
    sparse.mutable_indices()->set_data_type(onnx::TensorProto::INT64);
    sparse.mutable_indices()->mutable_dims()->Add(shape.begin(), shape.end());
    sparse.mutable_indices()->mutable_int64_data()->Add(indices.begin(), indices.end());
    for (const int extent : {2, 2}) sparse.add_dims(extent);
    return run(load(model), {{"a", HostTensor({kFloat, {2, 2}})}});
  };
  CHECK(added({2}, {1, 2}) == Values{0, 5, 7, 0});
  CHECK(added({2, 2}, {0, 0, 1, 0}) == Values{5, 0, 7, 0});
  check_refused([&] { added({2, 2}, {0, 0, 0, 2}); }, {"constant 'w'", "indices holds 2"});
  check_refused([&] { added({3}, {0, 1, 2}); }, {"constant 'w'", "int64[3]"});
}

TEST_CASE("Only what the outputs need must be readable") {
  const std::string model = model_of(16, R"((float[1] a, bool c, string[1] s) => (float[1] b) {
    n = Neg(a)
    dead = StringNormalizer<words = ["x"]>(s)
    b = If(c) <then_branch = t () => (float[1] p) { p = Det(n) }, else_branch = e () => (float[1] q) { q = Abs(n) }>
  })")
                                .SerializeAsString();
  const ModelInfo info = Model::describe(bytes_of(model));
  CHECK(info.operators.size() == 4);
  CHECK(info.lacking == std::vector<std::string>{"ai.onnx.Det"});
  CHECK(read_onnx(bytes_of(model), {.outputs = {"n"}}).nodes.size() == 1);
  check_refused<Unsupported>([&] { read_onnx(bytes_of(model), {.outputs = {"dead"}}); },
                             {"lacks", "StringNormalizer"});
}

TEST_CASE("An initializer is an input's default from IR version 4 on") {
  onnx::ModelProto model = model_of(9, "(float[1] a, float[1] w = {2}) => (float[1] b) { b = Add(a, w) }");
  CHECK(Model::describe(load(model)).inputs.at(1).has_default);
  model.set_ir_version(3);
  CHECK(load(model).inputs.size() == 1);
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
        load(model_of(
            13,
            "(string[1] a) => (float[1] b) { s = StringNormalizer(a) t = Relu(s) b = Det<w = [\"a\"]>(t) }"));
      },
      {"m.onnx", "ai.onnx.Det, ai.onnx.StringNormalizer"});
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
    make_external(*model.mutable_graph()->mutable_initializer(0), location, offset);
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

TEST_CASE("External data may be a link into the blobs of Hugging Face's cache") {
  const TemporaryFolder cache;
  const std::string three("\3\0\0\0\0\0\0\0", 8);
  for (const char* file : {"repo/blobs/own", "blobs/ab/shared", "repo/secret"}) cache.add(file, three);
  std::filesystem::create_directories(cache / "repo/snapshots/1");
  std::filesystem::create_symlink("../../blobs/ab/shared", cache / "repo/blobs/shared");
  for (const std::string name : {"model", "own", "shared"})
    std::filesystem::create_symlink("../../blobs/" + name, cache / ("repo/snapshots/1/" + name));
  std::filesystem::create_symlink("../../secret", cache / "repo/snapshots/1/secret");
  const auto read = [&](const std::string& location) {
    onnx::ModelProto model = model_of(13, kTile);
    make_external(*model.mutable_graph()->mutable_initializer(0), location, "0");
    cache.add("repo/blobs/model", model.SerializeAsString());
    return read_onnx(cache / "repo/snapshots/1/model").constants.at(0).data.at(0);
  };
  CHECK(read("own") == std::byte{3});
  CHECK(read("shared") == std::byte{3});
  for (const char* outside : {"secret", "../../blobs/own"})
    check_refused([&] { read(outside); }, {"outside the model's folder"});
  check_refused([&] { read_onnx(bytes_of(read_file(cache / "repo/blobs/model"))); }, {"not from bytes"});
}
