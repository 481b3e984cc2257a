// The grammar of the command line. No other file includes CLI11, which is slow to compile.
#include <unistd.h>

#include <CLI/CLI.hpp>

#include <iostream>
#include <map>

#include "commands.hpp"

namespace wgops::cli {
namespace {

using Command = Status (*)(const Options&, Console&);

/// Far past any buffer, yet safe to add to.
constexpr std::uint64_t kMaxBytes = std::uint64_t{1} << 48;

class Grammar {
 public:
  Grammar() {
    app_.require_subcommand(1);
    app_.set_version_flag("--version", "wgops " WGOPS_VERSION);
    app_.footer(
        "Exit status: 0 success, 1 a wrong result, 2 bad input or usage, 3 the device failed.\n"
        "`wgops COMMAND --help` gives a command's options and an example.");
    app_.get_formatter()->enable_footer_formatting(false);
    add_device(app_);
    add_lists();
    add_info();
    add_run();
    add_test();
    add_bench();
    add_tune();
    add_explain();
  }

  Status execute(int argc, char** argv, Console& console) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? Status::success : Status::bad_input;
    }
    return commands_.at(app_.get_subcommands().front())(options_, console);
  }

 private:
  CLI::App& add_command(const std::string& name, Command command, const std::string& summary,
                        const std::string& example) {
    CLI::App* added = app_.add_subcommand(name, summary);
    added->footer("Example:\n  " + example);
    commands_[added] = command;
    return *added;
  }

  static void add_repeatable(CLI::App& command, const std::string& flag, std::vector<std::string>& values,
                             const std::string& form, const std::string& help, bool several_at_once) {
    command.add_option(flag, values, help)->type_name(form)->allow_extra_args(several_at_once);
  }

  void add_device(CLI::App& command) {
    command
        .add_option("--device", options_.device,
                    "The adapter: its number in `wgops devices`, or part of its name")
        ->type_name("ADAPTER");
  }

  void add_kernel_options(CLI::App& command) {
    add_device(command);
    command.add_option("--variant", options_.variant, "Force this kernel variant")->type_name("NAME");
    add_repeatable(command, "--set", options_.tunables, "TUNABLE=VALUE", "Force a tunable's value", false);
    command.add_flag("--default-limits", options_.default_limits,
                     "Hold the device to WebGPU's default limits, with no optional feature");
    command.add_option("--max-binding", options_.max_binding, "Hold the device to bindings of this size")
        ->type_name("BYTES")
        ->check(CLI::Range(std::uint64_t{256}, kMaxBytes).description(""));
  }

  void add_tuning(CLI::App& command) {
    command.add_option("--tuning", options_.tuning, "Use the settings that `wgops tune` saved")
        ->type_name("FILE");
  }

  /// Returns the PATH option.
  CLI::Option* add_case_options(CLI::App& command) {
    CLI::Option* paths = command
                             .add_option("PATH", options_.paths,
                                         "Case files, folders of them, .onnx models, or ONNX test folders")
                             ->type_name("");
    command.add_option("--op", options_.op, "The operator, for files that name none")->type_name("OP");
    command.add_option("--filter", options_.filter, "Only the cases with this text in their name")
        ->type_name("TEXT");
    command
        .add_option("--preset", options_.preset,
                    "Only the cases of this preset: smoke, model, edge, stress or all")
        ->type_name("NAME");
    add_repeatable(command, "--dim", options_.extents, "SYMBOL=EXTENT",
                   "The size of a model's named dimension, such as batch=8", false);
    add_repeatable(command, "-i,--input", options_.inputs, "NAME=FILE",
                   "An input of a .onnx model, as .npy, PNG, JPEG or ONNX's .pb", true);
    command.add_flag("--unprepared", options_.unprepared,
                     "Use the shaders that serve any shape, not ones compiled for this shape");
    add_kernel_options(command);
    return paths;
  }

  void add_json(CLI::App& command) {
    command.add_option("--json", options_.json, "Write the results as JSON")->type_name("FILE");
  }

  void add_sampled(CLI::App& command) {
    command.add_flag("--sampled", options_.sampled,
                     "Fill the inputs on the GPU and check a sample of the result, as is done above 1 GiB");
  }

  void add_max_error(CLI::App& command) {
    command
        .add_option("--max-error", options_.max_error,
                    "Allow errors up to E times the largest expected value, such as 1e-4")
        ->type_name("E");
    add_max_loop_trips(command);
  }

  void add_max_loop_trips(CLI::App& command) {
    command
        .add_option("--max-loop-trips", options_.max_loop_trips,
                    "Stop a run whose Loops take more trips in all")
        ->type_name("N")
        ->check(CLI::NonNegativeNumber)
        ->capture_default_str();
  }

  void add_lists() {
    add_device(add_command("devices", list_devices, "List the adapters, their features and their limits",
                           "wgops devices"));
    add_command("ops", list_operators, "List the operators, or show one's inputs, attributes and kernels",
                "wgops ops Resize")
        .add_option("OP", options_.op, "An operator")
        ->type_name("");
  }

  void add_info() {
    CLI::App& command = add_command("info", info, "Show what a model takes, gives and needs, with no GPU",
                                    "wgops info model.onnx");
    command.add_option("MODEL", options_.op, "A .onnx model, or - for standard input")
        ->type_name("")
        ->required();
    command.add_flag("--json", options_.as_json, "Print it as JSON");
  }

  void add_run() {
    CLI::App& command = add_command("run", run, "Run an operator or a model on .npy files and pictures",
                                    "wgops run Transpose -i x=in.npy -a perm=[1,0] -o y=out.npy");
    command.add_option("OP", options_.op, "An operator, or a .onnx model")->type_name("")->required();
    add_repeatable(command, "-i,--input", options_.inputs, "NAME=FILE",
                   "An input, as .npy, PNG, JPEG or ONNX's .pb", true);
    add_repeatable(command, "-a,--attribute", options_.attributes, "NAME=VALUE",
                   "An attribute: JSON or a bare word", true);
    add_repeatable(command, "-o,--output", options_.outputs, "NAME=FILE",
                   "An output, or any tensor of a model, as .npy, .png or .pb", true);
    command.get_option("--output")->required();
    command.add_flag("--check-indices", options_.check_indices,
                     "Make a Gather index out of range an error, not a warning");
    add_max_loop_trips(command);
    add_kernel_options(command);
    add_tuning(command);
  }

  void add_test() {
    CLI::App& command =
        add_command("test", test, "Check the results of a model or of case files",
                    "wgops test cases/test --filter uint8\n  wgops test model.onnx -i x=in.npy");
    add_case_options(command)->required();
    add_max_error(command);
    command
        .add_option("--offset", options_.offset,
                    "Place every tensor this far into a buffer that has no padding")
        ->type_name("BYTES")
        ->check(CLI::Range(std::uint64_t{0}, kMaxBytes).description(""));
    add_tuning(command);
    add_json(command);
  }

  void add_bench() {
    CLI::App& command =
        add_command("bench", bench, "Time a model or case files, after checking their results",
                    "wgops bench model.onnx --dim batch=8 --profile\n  wgops bench cases/bench --html "
                    "report.html\n  wgops bench --sweep Transpose --seed 7");
    CLI::Option* paths = add_case_options(command);
    add_max_error(command);
    command.add_flag("--profile", options_.profile,
                     "List each dispatch with its nodes and time, slowest first");
    add_sampled(command);
    add_tuning(command);
    add_json(command);
    command.add_option("--html", options_.html, "Write the results as one page")->type_name("FILE");
    command
        .add_option("--baseline", options_.baseline,
                    "List the times that changed since an earlier run's --json file")
        ->type_name("FILE");
    CLI::Option* sweep =
        command
            .add_option("--sweep", options_.sweep,
                        "Time random problems instead: of an operator that is elementwise or moves data, of "
                        "MatMul, Conv, Attention, "
                        "a reduction, Softmax or LayerNormalization, or with Graph of short chains")
            ->type_name("OP")
            ->excludes(paths);
    command.add_option("--seed", options_.seed, "The sweep's seed (default 1)")->type_name("N")->needs(sweep);
    command.add_option("--count", options_.count, "How many problems (default 100)")
        ->type_name("N")
        ->check(CLI::Range(1, 10000).description(""))
        ->needs(sweep);
    command
        .add_option("--worst", options_.worst,
                    "Where to save the ten slowest problems (default sweep-OP-SEED.json)")
        ->type_name("FILE")
        ->needs(sweep);
  }

  void add_tune() {
    CLI::App& command =
        add_command("tune", tune, "Find the fastest kernel settings for this GPU, and save them",
                    "wgops tune cases/bench --tuning mine.json");
    add_case_options(command)->required();
    add_max_error(command);
    add_sampled(command);
    command
        .add_option("--tuning", options_.tuning, "The file to create or update (default wgops-tuning.json)")
        ->type_name("FILE");
    add_json(command);
  }

  void add_explain() {
    CLI::App& command = add_command("explain", explain, "Show which kernels would run, why, and their WGSL",
                                    "wgops explain cases/bench/transpose.json --filter odd --no-wgsl");
    add_case_options(command)->required();
    add_tuning(command);
    command.add_flag("--no-wgsl", options_.no_wgsl, "Leave the shaders out");
    command
        .add_flag("--json", options_.as_json,
                  "Print the plans as JSON, for WebGPU's default limits or for --device")
        ->excludes("--no-wgsl");
  }

  Options options_;
  CLI::App app_{"Runs, checks and times ONNX models and operators on any GPU, through WebGPU.", "wgops"};
  std::map<const CLI::App*, Command> commands_;
};

}  // namespace
}  // namespace wgops::cli

int main(int argc, char** argv) {
  wgops::harness::Console console(std::cout, std::cerr, isatty(STDERR_FILENO) != 0);
  try {
    const wgops::harness::Status status = wgops::cli::Grammar().execute(argc, argv, console);
    if (std::cout.flush()) return static_cast<int>(status);
    console.notice("cannot write to standard output");
    return static_cast<int>(std::max(status, wgops::harness::Status::bad_input));
  } catch (const std::exception&) {
    const auto [status, message] = wgops::harness::current_failure();
    console.notice(message);
    return static_cast<int>(status);
  }
}
