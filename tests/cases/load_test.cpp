#include <chrono>

#include "cases/expected.hpp"
#include "cases/metric.hpp"
#include "cases/operands.hpp"
#include "cases/support.hpp"

using namespace wgops;
using namespace wgops::cases;
using namespace wgops::testing;

namespace {

using Names = std::vector<std::string>;

template <class E = InvalidArgument>
void check_bad(const std::string& op, const std::string& members, std::initializer_list<std::string> parts) {
  const Case test = parse_one(file_with(op, members));
  check_refused<E>([&] { test.check(); }, {"f.json: case 'c': "});
  check_refused<E>([&] { test.check(); }, parts);
}

std::string tile(const std::string& repeats) {
  return R"("inputs": {"input": {"dtype": "uint8", "shape": [1024]}, "repeats": {"dtype": "int64", "shape": [1],
      "data": {"kind": "values", "values": [)" +
         repeats + R"(]}}}, "outputs": {"output": {"dtype": "uint8", "shape": [2048]}})";
}

std::vector<Case> load(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return load_cases({&path, 1}, options);
}

Names describe(const std::vector<Case>& all) {
  Names names;
  for (const Case& test : all)
    names.push_back(test.error ? "bad " + test.name : test.name + " " + test.request.op);
  return names;
}

}  // namespace

TEST_CASE("A bad request names the file, the case, the field and the value") {
  const std::string matrix =
      R"("inputs": {"x": {"dtype": "float32", "shape": [2, 2]}}, "outputs": {"y": {"dtype": "float32", "shape": [2, 2]}})";
  check_bad("Transpose", R"("attrs": {"perm": [1, 1]}, )" + matrix, {"perm [1, 1]"});
  check_bad("Transpose", R"("attrs": {"perm": [0, 2]}, )" + matrix, {"perm [0, 2]"});
  check_bad("Transpose", R"("attrs": {"prem": [1, 0]}, )" + matrix, {"prem = [1, 0]"});
  check_bad("Transpose", R"("attrs": {"perm": [[1]]}, )" + matrix, {"attrs.perm[0] is [1]"});
  check_bad("Tile", tile("-3"), {"repeats [-3]"});
  check_bad("Tile", tile("3"), {"output is declared as uint8[2048]", "uint8[3072]"});
  check_bad("Tile", R"("attrs": {"repeats": [2]}, )" + tile("2"), {"repeats is given twice"});
  check_bad("Resize", R"("attrs": {"scales": [1, 0]}, )" + matrix, {"scales [1, 0]"});
  check_bad("Resize", R"("attrs": {"scales": [1, -2]}, )" + matrix, {"scales [1, -2]"});
  check_bad("Resize", R"("attrs": {"scales": [1, "NaN"]}, )" + matrix, {"scales [1, nan]"});
  check_bad("Where",
            R"("inputs": {"condition": {"dtype": "bool", "shape": [2]}, "x": {"dtype": "int8", "shape": [3]},
      "y": {"dtype": "int8", "shape": []}}, "outputs": {"output": {"dtype": "int8", "shape": [3]}})",
            {"condition [2]", "x [3]", "broadcast"});
  check_bad("Where", matrix, {"input condition is missing"});
  check_bad("Tile", matrix, {"no input 'x'", "input, repeats"});
}

TEST_CASE("A bad tensor names the file, the case, the field and the value") {
  const auto values = [](const std::string& dtype, const std::string& list) {
    return copy_of(dtype, 3, R"("data": {"kind": "values", "values": )" + list + "}");
  };
  check_bad("Transpose", values("float32", "[1, 2]"), {"inputs.x.data.values has 2 values", "float32[3]"});
  check_bad("Transpose", values("float32", "[1, 2, 3, 4]"), {"has 4 values"});
  check_bad("Transpose", values("float32", R"([1, "two", 3])"), {"inputs.x.data.values[1] is \"two\""});
  check_bad("Transpose", values("uint8", "[1, 2, 256]"), {"values[2] is 256", "0 to 255"});
  check_bad("Transpose", values("int32", "[1, 2.5, 3]"), {"values[1] is 2.5"});
  check_bad("Transpose", values("int64", R"([1, 2, "9223372036854775808"])"), {"9223372036854775808"});
  check_bad("Transpose", values("int8", R"({"$ref": "#/fixtureArrays/gone"})"),
            {"inputs.x.data.values.$ref", "gone"});
  check_bad("Transpose", copy_of("float33", 3), {"inputs.x.dtype", "float33"});
  check_bad("Transpose", copy_of("int8", -3), {"inputs.x.shape", "[-3]"});
  check_bad("Transpose", copy_of("int8", 3, R"("data": {"kind": "cycle", "values": []})"), {"has 0 values"});
  check_bad("Transpose", copy_of("int8", 3, R"("data": {"kind": "ramp"})"),
            {"inputs.x.data.kind is \"ramp\""});
  check_bad("Transpose", copy_of("int8", 3, R"("dist": "gauss")"), {"inputs.x.dist is \"gauss\""});
  check_bad("Transpose", copy_of("int8", 3, R"("dist": "linearMod", "mod": 0)"), {"inputs.x.mod is 0"});
  check_bad("Transpose", copy_of("int8", 3, R"("dist": "randint", "min": 4, "max": 4)"), {"max is 4"});
  check_bad("Transpose", R"("tolerance": -1, )" + copy_of("int8", 3), {"tolerance is -1"});
  check_bad("Transpose", R"("inputs": {"x": {"dtype": "int8", "shape": []}}, "outputs": {})",
            {"outputs has []"});
  check_bad<Unsupported>("Transpose",
                         R"("inputs": {"x": {"dtype": "int8", "shape": [4294967296, 4294967296]}})",
                         {"inputs.x.shape", "4294967296"});
}

TEST_CASE("Huge requests and deep nesting are refused at once") {
  const auto start = std::chrono::steady_clock::now();
  check_bad<Unsupported>("Tile", tile("1073741824"), {"repeats [1073741824]", "limit"});
  check_refused<Unsupported>([] { parse_one(std::string(100000, '[') + std::string(100000, ']')).check(); },
                             {"f.json", "nested"});
  check_refused<Unsupported>([] { parse_attribute(std::string(100000, '[')); }, {"nested"});
  check_refused<Unsupported>([] { evaluate_metric(std::string(100000, '('), {}); }, {"nested"});
  check_refused<Unsupported>([] { evaluate_metric(std::string(100000, '-'), {}); }, {"nested"});
  check_bad(
      "Tile",
      R"("inputs": {"input": {"dtype": "int8", "shape": []}, "repeats": {"dtype": "int64", "shape": [30000000000], "dist": "randint"}})",
      {"inputs.repeats", "30000000000"});
  // Valid, and loading it allocates nothing.
  CHECK_FALSE(
      parse_one(
          file_with(
              "Resize",
              R"("inputs": {"x": {"dtype": "uint8", "shape": [200000000000]}}, "outputs": {"y": {"dtype": "uint8", "shape": [1]}})"))
          .error);
  CHECK(std::chrono::steady_clock::now() - start < std::chrono::seconds(1));

  const TemporaryFolder folder;
  std::filesystem::resize_file(folder.add("big.json", ""), std::uint64_t{8} << 30);
  check_refused<Unsupported>([&] { load(folder / "big.json").at(0).check(); }, {"big.json", "limit"});
}

TEST_CASE("A bad file says what is wrong with it") {
  const auto check = [](const std::string& text, const std::string& part) {
    check_refused([&] { parse_one(text).check(); }, {"f.json: ", part});
  };
  check(" \n", "empty");
  check("{\n\"cases\": [\n", "line 3");
  check("[]", "an object with cases");
  check("{}", "cases is missing");
  check(R"({"cases": [], "cases": []})", "appears twice");
  check("\xff\xfe{", "UTF-16");
}

TEST_CASE("A bad case does not stop the others") {
  const std::string good = copy_of("int8", 1);
  const std::string text =
      R"({"op": "Transpose", "cases": [{"name": "a"}, 7, {"name": "b", )" + good + "}, {" + good + "}]}";
  CHECK(describe(parse_cases(text, "f.json")) ==
        Names{"bad a", "bad #2", "b ai.onnx.Transpose", "#4 ai.onnx.Transpose"});
  CHECK(describe(parse_cases(text, "f.json", {.filter = "b"})) == Names{"bad #2", "b ai.onnx.Transpose"});
}

TEST_CASE("A byte-order mark, CRLF and the pasted form change nothing") {
  const std::string plain = to_case_file(parse_cases(file_with("Tile", tile("2")), "f.json"));
  const auto with_lines = [&](const std::string& start, const std::string& end) {
    std::string text = start;
    for (const char letter : plain) text += letter == '\n' ? end + start : std::string(1, letter);
    return text;
  };
  for (const std::string& text : {"\xef\xbb\xbf" + plain, with_lines("", "\r\n"), with_lines("| ", " |\n"),
                                  "\xef\xbb\xbf" + with_lines("| ", " | \r\n")}) {
    CHECK(to_case_file(parse_cases(text, "f.txt")) == plain);
  }
}

TEST_CASE("The operator comes from the file, the option, the path or the operands") {
  const std::string text = R"({"cases": [{"name": "c", )" + copy_of("int8", 2) + "}]}";
  const auto op = [&](const std::string& path, const std::string& option = "") {
    return describe(parse_cases(text, path, {.op = option})).at(0);
  };
  CHECK(parse_one(file_with("Transpose", copy_of("int8", 2)), {.op = "Resize"}).request.op ==
        "ai.onnx.Transpose");
  CHECK(op("/a/transpose.json", "resize") == "c ai.onnx.Resize");
  CHECK(op("/Resize/TRANSPOSE.json") == "c ai.onnx.Transpose");
  CHECK(op("/Transpose/ai.onnx.Resize/build/test.json") == "c ai.onnx.Resize");
  check_refused([&] { parse_cases(text, "/a.json").at(0).check(); }, {"Resize, ", "Transpose, ", "--op"});
  CHECK(parse_cases(R"({"cases": [{)" + tile("2") + "}]}", "/a.json").at(0).request.op == "ai.onnx.Tile");
}

TEST_CASE("Folders are searched in order for case files and ONNX tests") {
  const TemporaryFolder folder;
  const std::string text = file_with("Tile", tile("2"));
  for (const char* name : {"b/x.json", "manifest.json", "metadata.json", "notes.txt", "._x.json",
                           "c/model.onnx", "c/test_data_set_0/x.json", "empty/x.md", "pasted/x.txt"}) {
    folder.add(name, text);
  }
  folder.add("a.json", "{");
  std::filesystem::create_directory_symlink(folder.path(), folder / "b/loop");
  const LoadOptions options{.load_model = [](const std::filesystem::path& path) {
    return std::vector<Case>{{.name = path.filename()}};
  }};
  CHECK(describe(load(folder.path(), options)) == Names{"bad ", "c ai.onnx.Tile", "model.onnx "});
  CHECK(describe(load(folder / "notes.txt")) == Names{"c ai.onnx.Tile"});
  CHECK(describe(load(folder / "pasted")) == Names{"c ai.onnx.Tile"});
  check_refused([&] { load(folder / "empty").at(0).check(); }, {"empty", "no case file"});
  check_refused([&] { load(folder / "gone.json").at(0).check(); }, {"gone.json", "No such file"});
  check_refused([&] { load(folder.path(), {.preset = "quick"}); }, {"quick", "smoke"});
}

TEST_CASE("A preset keeps its own cases and those of all") {
  std::string text = R"({"op": "Transpose", "cases": [{"name": "none", )" + copy_of("int8", 1) + "}";
  for (const std::string preset : {"smoke", "model", "all"}) {
    text.append(R"(, {"name": ")")
        .append(preset)
        .append(R"(", "preset": ")")
        .append(preset)
        .append("\", ")
        .append(copy_of("int8", 1))
        .append("}");
  }
  text += "]}";
  CHECK(parse_cases(text, "f.json").size() == 4);
  CHECK(parse_cases(text, "f.json", {.preset = "all"}).size() == 4);
  CHECK(describe(parse_cases(text, "f.json", {.preset = "model"})) ==
        Names{"model ai.onnx.Transpose", "all ai.onnx.Transpose"});
}

TEST_CASE("Tunables, metrics and skipGpu are read") {
  const std::string text =
      R"json({"op": "Transpose", "tunableSpace": {"A": [1], "B": [2], "ALIEN": [3]}, "cases": [{"variant": "v",
      "tunables": {"A": 64, "ALIEN": true}, "tunableSpace": {"B": [4, 8]}, "skipGpu": {"category": "x", "reason": "too slow"}, "vars": {"t": "int16"},
      "bench": {"primary": true, "metrics": [{"type": "gflops"}, {"type": "bandwidth", "value": "numel(shapes.x) * dtypeBytes(args.t)"}]}, )json" +
      copy_of("int16", 21) + "}]}";
  const Case test = parse_one(text, {.is_tunable = [](std::string_view name) { return name != "ALIEN"; }});
  test.check();
  CHECK((test.kernel == KernelChoice{"v", {{"A", 64}}}));
  CHECK((test.tunable_space == TunableSpace{{"A", {1}}, {"B", {4, 8}}}));
  CHECK(test.notices == Names{"there is no tunable ALIEN, so it is ignored",
                              "marked skipGpu (too slow), but run all the same"});
  CHECK(test.primary);
  CHECK(test.metric_bytes == 42);
}

TEST_CASE("Metric expressions follow arithmetic") {
  const MetricScope scope{{{"n", 6}, {"t", "float16"}}, {{"x", {DType::int8, {3, 5}}}}};
  CHECK(evaluate_metric("2 + 3 * 4 - 10 / 5 / 2 - 1", scope) == 12);
  CHECK(evaluate_metric(" -(args.n-8) * numel( shapes.x ) * 1e1", scope) == 300);
  CHECK(evaluate_metric(
            "dtypeBytes(args.t) + dtypeBytes('int64') + dtypeBytes(\"bool\") + dtypeBytes(float32)", scope) ==
        15);
  for (const char* bad : {"", "1 +", "(1", "1 2", "1 / 0", "args.m", "args.t", "numel(shapes.z)",
                          "dtypeBytes(args.n)", "1e308 * 10", "nan"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(evaluate_metric(bad, scope), InvalidArgument);
  }
}

TEST_CASE("A command-line value is JSON or a bare word") {
  CHECK((parse_attribute("[1, 0]") == Attribute(Ints{1, 0})));
  CHECK((parse_attribute("[1,0.5]") == Attribute(Floats{1, 0.5})));
  CHECK((parse_attribute("-0.75") == Attribute(-0.75)));
  CHECK((parse_attribute("true") == Attribute(1)));
  CHECK((parse_attribute("cubic") == Attribute("cubic")));
  CHECK((parse_attribute("\"cubic\"") == Attribute("cubic")));
  for (const char* bad : {"", "[1,", "1,0", "{}", "[\"a\"]", "1e999"})
    CHECK_THROWS_AS(parse_attribute(bad), InvalidArgument);
}

TEST_CASE("Operands go by name or alias, and host-read ones become attributes") {
  const ops::Operator& resize = ops::get_operator("Resize");
  const HostTensor x({DType::float32, {2}});
  const Call call = bind_operands(resize, {}, {{"sizes", tensor_of(DType::int8, {1}, {5})}, {"X", x}});
  CHECK(call.request.outputs.at(0).shape == Shape{5});
  CHECK(call.inputs.size() == 1);
  check_refused([&] { bind_operands(resize, {}, {{"x", x}, {"X", x}}); }, {"x is given twice"});
  check_refused([&] { output_position(resize, "z"); }, {"no output 'z'"});
}

TEST_CASE("The project's cases are valid, and the reference gives their expected values") {
  int with_values = 0;
  // The models need ONNX's library, so the command runs those.
  const LoadOptions without_models{
      .load_model = [](const std::filesystem::path&) { return std::vector<Case>{}; }};
  for (const Case& test : load(WGOPS_CASES_DIR, without_models)) {
    CAPTURE(test.where());
    test.check();
    if (!test.outputs[0].data) continue;
    ++with_values;
    const std::vector<HostTensor> inputs = make_inputs(test);
    Case bare = test;
    bare.outputs[0].data.reset();
    const auto mismatch =
        compare(expected_outputs(bare, inputs)[0], expected_outputs(test, inputs)[0], tolerance_for(test));
    if (mismatch) FAIL_CHECK(to_string(*mismatch));
  }
  CHECK(with_values > 50);
}
