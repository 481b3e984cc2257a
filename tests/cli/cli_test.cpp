// The wgops command, run as a user would.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/wait.h>

#include <nlohmann/json.hpp>
#include <wgops/model.hpp>

#include <cstdlib>

#include "host_support.hpp"
#include "io/npy.hpp"
#include "onnx_reader/tensor_file.hpp"

using namespace wgops;
using namespace wgops::testing;

namespace {

struct Result {
  int status;
  std::string out;
  std::string err;
};

/// A folder to run commands in.
class Shell : public TemporaryFolder {
 public:
  /// `before` is shell text that goes in front of the command.
  Result run(const std::string& arguments, const std::string& before = "") const {
    const int status = std::system(  // NOLINT(bugprone-command-processor): a shell is how users run it
        fmt::format("cd '{}' && {} '{}' {} >'{}' 2>'{}'", path().string(), before, WGOPS_COMMAND, arguments,
                    (logs_ / "out").string(), (logs_ / "err").string())
            .c_str());
    REQUIRE(WIFEXITED(status));
    return {WEXITSTATUS(status), read_file(logs_ / "out"), read_file(logs_ / "err")};
  }

  /// Also checks the exit status, and that each of `parts` is printed.
  Result expect(const std::string& arguments, int status, std::initializer_list<std::string> parts = {},
                const std::string& before = "") const {
    Result result = run(arguments, before);
    CAPTURE(arguments, result.out, result.err);
    CHECK(result.status == status);
    for (const std::string& part : parts) {
      CAPTURE(part);
      CHECK((result.out + result.err).find(part) != std::string::npos);
    }
    return result;
  }

  void add_npy(const std::string& name, const HostTensor& tensor) const {
    io::OutputFile file(*this / name);
    io::write_npy(file, tensor);
    file.commit();
  }

  void add_cases(const std::string& name, const std::vector<std::string>& cases) const {
    add(name, fmt::format(R"({{"op": "Tile", "cases": [{}]}})", fmt::join(cases, ",")));
  }

  void add_proto(const std::string& file, const std::string& name, const HostTensor& tensor) const {
    add(file, io::tensor_proto_bytes(name, tensor));
  }

  nlohmann::json json(const std::string& name) const {
    return nlohmann::json::parse(read_file(*this / name));
  }

 private:
  TemporaryFolder logs_;
};

/// Checks that a file of today has every field of an older one, of the same type.
void check_fields_kept(const nlohmann::json& old, const nlohmann::json& now, const std::string& path) {
  CAPTURE(path);
  if (old.is_null()) return;
  REQUIRE(std::string(now.type_name()) == old.type_name());
  if (old.is_array() && !old.empty() && !now.empty()) check_fields_kept(old[0], now[0], path + "[0]");
  if (!old.is_object()) return;
  for (const auto& [key, value] : old.items())
    check_fields_kept(value, now.value(key, nlohmann::json()), fmt::format("{}.{}", path, key));
}

/// Tiles [1, 2].
std::string tile_case(const std::string& name, std::int64_t repeats = 2, const std::string& values = "") {
  const std::string data = values.empty() ? "" : R"(, "data": {"kind": "values", "values": )" + values + "}";
  return fmt::format(
      R"({{"name": "{}", "attrs": {{"repeats": [{}]}},
          "inputs": {{"input": {{"dtype": "int32", "shape": [2], "data": {{"kind": "values", "values": [1, 2]}}}}}},
          "outputs": {{"output": {{"dtype": "int32", "shape": [{}]{}}}}}}})",
      name, repeats, 2 * std::abs(repeats), data);
}

const std::string kGood = tile_case("good");
const std::string kWrong = tile_case("wrong", 2, "[1, 2, 9, 9]");
const std::string kInvalid = tile_case("invalid", -2);
const std::string kNoDriver = "VK_DRIVER_FILES=/nonexistent VK_ADD_DRIVER_FILES= VK_ICD_FILENAMES=";

}  // namespace

TEST_CASE("each command has help with an example, and bad usage is status 2") {
  const Shell shell;
  for (const std::string command : {"devices", "ops", "run", "test", "bench", "tune", "explain"}) {
    shell.expect(command + " --help", 0, {"Example:\n  wgops " + command});
  }
  shell.add_cases("a.json", {kGood});
  shell.expect("", 2);
  shell.expect("test", 2, {"PATH"});
  shell.expect("bench", 2, {"--sweep"});
  shell.expect("test a.json --frobnicate", 2, {"--frobnicate"});
  shell.expect("test a.json --variant nope", 2, {"--variant", "nope"});
  shell.expect("test a.json --set NOPE=1", 2, {"--set", "NOPE"});
  shell.expect("test a.json --set WORKGROUP_SIZE=big", 2, {"big", "integer"});
  shell.expect("test a.json --offset 6", 2, {"--offset is 6"});
  shell.expect("test a.json --device nope", 2, {"nope"});
  shell.expect("test a.json --filter nope", 2, {"no case found", "nope"});
  shell.expect("test a.json --json missing/out.json", 2, {"missing/out.json"});
  shell.expect("test absent.json", 2, {"absent.json"});
}

TEST_CASE("devices and ops describe what there is") {
  const Shell shell;
  shell.expect("devices", 0, {"0: ", "storage binding"});
  shell.expect("ops", 0, {"ai.onnx.Resize", "com.microsoft.BiasAdd"});
  shell.expect("ops resize", 0, {"cubic_coeff_a", "resample_gather", "WORKGROUP_SIZE"});
  shell.expect("ops Nope", 2, {"Nope"});
}

TEST_CASE("with no adapter the status is 3, but explain still works") {
  const Shell shell;
  shell.add_cases("a.json", {kGood});
  shell.expect("devices", 3, {"no GPU adapter"}, kNoDriver);
  shell.expect("test a.json", 3, {"no GPU adapter"}, kNoDriver);
  shell.expect("explain a.json", 0, {"default limits", "@compute"}, kNoDriver);
}

TEST_CASE("test goes on past failures, and the highest status wins") {
  const Shell shell;
  shell.add_cases("a.json", {kInvalid, kWrong, kGood});
  CHECK(shell.expect("test a.json --filter good", 0).out.ends_with("\n1 passed, 0 failed\n"));
  shell.expect("test a.json --filter wrong --variant map_gather", 1,
               {"a.json: case 'wrong', variant map_gather", "2 of 4", "index 2", "got 1, want 9"});
  CHECK(shell.expect("test a.json --json out.json", 2, {"'invalid'", "-2"})
            .out.ends_with("\n1 passed, 2 failed\n"));
  const nlohmann::json results = shell.json("out.json")["results"];
  for (int i = 0; i < 3; ++i) CHECK(results.at(i).at("status") == 2 - i);
  shell.expect("test a.json --filter good --variant permute_tile", 2, {"permute_tile", "0 passed, 1 failed"});
}

TEST_CASE("bench times only what is right, and writes its reports") {
  const Shell shell;
  shell.add_cases("a.json", {kWrong, kGood, tile_case("empty", 0)});
  shell.expect("bench a.json --json out.json --html out.html", 1, {"FAIL", "2 timed, 1 failed"});
  const nlohmann::json report = shell.json("out.json");
  CHECK(report.at("version") == 1);
  CHECK(report.at("device").is_string());
  CHECK(report.at("failures").at(0).at("case") == "wrong");
  const nlohmann::json& good = report.at("results").at(0);
  CHECK(good.at("op") == "ai.onnx.Tile");
  CHECK(good.at("bytes") == 24);
  for (const char* field : {"time_us", "copy_us", "host_us", "first_call_ms"}) CHECK(good.at(field) > 0);
  CHECK(report.at("results").at(1).at("share").is_null());
  CHECK(read_file(shell / "out.html").find(">good<") != std::string::npos);
  shell.expect("bench a.json --filter good --unprepared --sampled --baseline out.json", 0,
               {"of the 1 cases"});
  shell.expect("bench a.json --baseline a.json", 2, {"a.json", "device is missing"});
}

TEST_CASE("a sweep writes its worst cases as a case file") {
  const Shell shell;
  shell.expect("bench --sweep biasadd --seed 3 --count 1", 0, {"geometric mean", "sweep-BiasAdd-3.json"});
  shell.expect("explain sweep-BiasAdd-3.json --no-wgsl", 0, {"BiasAdd", "variant"});
}

TEST_CASE("tune tries the case's space, and keeps the file's other adapters") {
  const Shell shell;
  shell.add(
      "a.json",
      fmt::format(R"({{"op": "Tile", "tunableSpace": {{"WORKGROUP_SIZE": [32]}}, "cases": [{}]}})", kGood));
  shell.add("mine.json", R"({"format": "wgops-tuning", "version": 1, "adapters": {"Other GPU": {}}})");
  shell.expect("test a.json --tuning mine.json", 0, {"mine.json is ignored", "Other GPU"});
  const Result result = shell.expect("tune a.json --variant map_gather --tuning mine.json --json out.json", 0,
                                     {"(default)", "WORKGROUP_SIZE=32"});
  CHECK(result.out.find("WORKGROUP_SIZE=64") == std::string::npos);
  CHECK(shell.json("mine.json").at("adapters").size() == 2);
  CHECK(shell.json("out.json").at("results").at(0).at("candidates").at(1).at("time_us") > 0);
  CHECK(shell.expect("test a.json --tuning mine.json", 0).err.empty());

  shell.add("damaged.json", "{");
  shell.expect("test a.json --tuning damaged.json", 2, {"damaged.json"});
  shell.expect("tune a.json --tuning damaged.json", 2, {"damaged.json"});
  CHECK(read_file(shell / "damaged.json") == "{");
}

TEST_CASE("explain shows the plan as text or as JSON") {
  const Shell shell;
  shell.add_cases("a.json", {kGood, tile_case("long", 1000)});
  shell.expect("explain a.json --variant map_gather", 0, {"map_gather", "grid", "@compute"});
  CHECK(shell.expect("explain a.json --no-wgsl", 0).out.find("@compute") == std::string::npos);
  shell.expect("explain a.json --filter long --max-binding 1024 --no-wgsl", 0, {"dispatch 2 of"});
  const nlohmann::json plans = nlohmann::json::parse(shell.expect("explain --json a.json", 0).out);
  CHECK(plans.at("results").at(1).at("plan").is_object());
}

TEST_CASE("run computes an operator on .npy files") {
  const Shell shell;
  shell.add_npy("x.npy", tensor_of(DType::float32, {2, 2}, {1, 2, 3, 4}));
  shell.add_npy("two, one.npy", tensor_of(DType::int64, {2}, {2, 1}));
  const auto result = [&] { return values_of(io::read_npy(shell / "y.npy")); };
  shell.expect("run Transpose -i data=x.npy -a perm=[1,0] -o y=y.npy", 0);
  CHECK(result() == Values{1, 3, 2, 4});
  shell.expect("run Tile -i input=x.npy 'repeats=two, one.npy' -o output=y.npy", 0);
  CHECK(result() == Values{1, 2, 3, 4, 1, 2, 3, 4});
  shell.expect("run ai.onnx.Resize -i x=x.npy -a mode=linear -a sizes=[1,1] -o y=y.npy", 0);
  CHECK(result() == Values{2.5});
}

TEST_CASE("run and test take ONNX models") {
  const Shell shell;
  const std::string folder = WGOPS_ONNX_NODE_TESTS "/test_where_example";
  shell.expect(fmt::format("test '{}'", folder), 0, {"1 passed, 0 failed"});
  shell.expect(
      fmt::format("run '{0}/model.onnx' -i 'condition={1}0.pb' -i 'x={1}1.pb' -i 'y={1}2.pb' -o z=z.npy",
                  folder, folder + "/test_data_set_0/input_"),
      0);
  CHECK(values_of(io::read_npy(shell / "z.npy")) == Values{1, 8, 3, 4});
}

TEST_CASE("an ONNX folder's tensors go by their names, and its integers must be equal") {
  const Shell shell;
  shell.add("sub/MODEL.ONNX", read_file(WGOPS_ONNX_NODE_TESTS "/test_sub_uint32/model.onnx"));
  const auto add = [&](const std::string& file, const std::string& name, double value) {
    shell.add_proto("sub/test_data_set_0/" + file, name,
                    tensor_of(DType::uint32, {3, 4, 5}, Values(60, value)));
  };
  add("input_0.pb", "y", 1000);
  add("input_1.pb", "x", 6000);
  add("output_0.pb", "z", 5000);
  shell.expect("test sub", 0);
  add("output_0.pb", "z", 5004);
  shell.expect("test sub", 1, {"got 5000, want 5004"});
  shell.expect("test sub --max-error 1e-3", 0, {"the error is 8.0e-04"});
  shell.expect("test sub --max-error 7e-4", 1);
  shell.expect("test sub --max-error -1", 2, {"--max-error is -1"});
  add("input_0.pb", "", 6004);
  add("input_1.pb", "", 1000);
  shell.expect("test sub/MODEL.ONNX", 0);
  add("input_2.pb", "", 1);
  shell.expect("test sub", 2, {"3 files input_N.pb", "x"});
  shell.add_cases("cases/A.JSON", {kGood});
  shell.expect("test cases", 0, {"1 passed"});
}

TEST_CASE("test checks a model on its user's inputs, and names the first node that strays") {
  const Shell shell;
  const std::string folder = WGOPS_SOURCE_DIR "/cases/models/frames_resized_to_planar_f16";
  const std::string name = read_onnx(folder + "/model.onnx").inputs.at(0).name;
  shell.add_npy("in.npy", io::read_tensor_proto(folder + "/test_data_set_0/input_0.pb"));
  const std::string command = fmt::format("test '{}/model.onnx' -i {}=in.npy", folder, name);
  shell.expect(command, 0, {"1 passed, 0 failed"});
  // The Transpose and the Cast before it are exact.
  shell.expect(fmt::format("test '{}' --max-error 0", folder), 1, {"the first node that strays is Resize"});
  shell.expect(command + " nope=in.npy", 2, {"no input 'nope'"});
  shell.expect(fmt::format("test '{}' -i {}=in.npy", folder, name), 2, {"one .onnx model"});
}

TEST_CASE("bench times an ONNX folder as its user would, and profiles it") {
  const Shell shell;
  shell.expect("bench '" WGOPS_SOURCE_DIR
               "/cases/models/frames_resized_to_planar_f16' --profile --json out.json --html out.html",
               0, {"wall", "first result", "Resize '"});
  const nlohmann::json result = shell.json("out.json").at("results").at(0);
  CHECK(result.at("case") == "frames_resized_to_planar_f16");
  for (const char* field : {"wall_us", "first_s", "limit_us"}) CHECK(result.at(field) > 0);
  CHECK(result.at("peak_bytes") >= result.at("bytes"));
  CHECK(result.at("profile").size() == result.at("dispatches"));
  CHECK(read_file(shell / "out.html").find("Resize &#39;") != std::string::npos);
}

TEST_CASE("results that cannot be printed are a failure") {
  const Shell shell;
  shell.add_cases("a.json", {kGood});
  for (const char* command : {"test a.json", "explain a.json --json", "ops"})
    shell.expect(command, 2, {"cannot write to standard output"}, R"(sh -c 'exec "$0" "$@" >/dev/full')");
}

TEST_CASE("files of version 1 still open, and today's have all their fields") {
  const Shell shell;
  const std::filesystem::path old = WGOPS_SOURCE_DIR "/tests/cli/version1";
  for (const char* name : {"cases.json", "bench.json"})
    shell.add(fmt::format("old/{}", name), read_file(old / name));
  shell.expect("test old/cases.json --json test.json", 0);
  shell.expect("bench old/cases.json --json bench.json --baseline old/bench.json", 0,
               {"of the 1 cases in both runs"});
  shell.expect("tune old/cases.json --variant map_gather --set BAKE=1 --set CHUNK_BYTES=16 --json tune.json",
               0);
  shell.add("explain.json", shell.expect("explain old/cases.json --variant map_gather --json", 0).out);
  for (const char* name : {"test.json", "bench.json", "tune.json", "explain.json"}) {
    CHECK(shell.json(name).at("version") == 1);
    check_fields_kept(nlohmann::json::parse(read_file(old / name)), shell.json(name), name);
  }

  std::string tuning = read_file(old / "tuning.json");
  tuning.replace(tuning.find("\"ADAPTER\""), 9, shell.json("test.json").at("device").dump());
  shell.add("tuning.json", tuning);
  shell.expect("explain old/cases.json --tuning tuning.json", 0,
               {"variant     permute_tile", "WORKGROUP_SIZE = 64u"});
}

TEST_CASE("a run that fails leaves the older output and nothing else") {
  const Shell shell;
  shell.add_npy("x.npy", HostTensor({DType::float32, {64, 64}}));
  shell.add("cut.npy", read_file(shell / "x.npy").substr(0, 1000));
  shell.add("y.npy", "older");
  shell.expect("run Transpose -i x=x.npy -a perm=[0,0] -o y=y.npy", 2, {"perm"});
  shell.expect("run Transpose -i x=x.npy -a prem=[1,0] -o y=y.npy", 2, {"prem"});
  shell.expect("run Transpose -i x=cut.npy -o y=y.npy", 2, {"cut.npy"});
  shell.expect("run Transpose -i x.npy -o y=y.npy", 2, {"-i 'x.npy'"});
  shell.expect("run Transpose -i x=x.npy -o y=y.npy -o nope=z.npy", 2, {"nope"});
  shell.expect("run Transpose -i x=x.npy -o y=y.npy", 3, {}, kNoDriver);
  // It waits for a pipe that nobody writes to, with its output open, until it is interrupted.
  shell.expect("run Transpose -i x=pipe -o y=y.npy", 124, {}, "mkfifo pipe && timeout -s INT 1");
  CHECK(read_file(shell / "y.npy") == "older");
  CHECK(shell.entries() == 4);
}

TEST_CASE("a Tile of 1 TB is refused within a second under a 4 GB memory cap") {
#ifdef __SANITIZE_ADDRESS__
  // AddressSanitizer reserves terabytes of address space, so it takes its cap in another way.
  const std::string capped =
      "ASAN_OPTIONS=$ASAN_OPTIONS:max_allocation_size_mb=4000:detect_leaks=0 timeout 10";
#else
  const std::string capped =
      "ulimit -v 4000000 && ulimit -t 1 &&";  // of CPU time, which a busy machine cannot stretch
#endif
  const Shell shell;
  shell.add_npy("x.npy", HostTensor({DType::uint8, {1}}));
  shell.add_cases("a.json", {tile_case("huge", 125'000'000'000)});
  shell.expect("run Tile -i input=x.npy -a repeats=[1000000000000] -o output=y.npy", 2, {"Tile", "repeats"},
               capped);
  shell.expect("test a.json", 2, {"'huge'", "250000000000"}, capped);
  CHECK(shell.entries() == 2);
}
