#include "setup.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <set>

#include "cases/load.hpp"
#include "core/fail.hpp"
#include "harness/onnx_cases.hpp"
#include "io/npy.hpp"
#include "io/picture.hpp"
#include "kernels/plan.hpp"
#include "onnx_reader/tensor_file.hpp"

namespace wgops::cli {
namespace {

/// Tighter than no adapter's.
Limits no_limits() {
  constexpr auto kMost = std::numeric_limits<std::uint32_t>::max();
  constexpr auto kMostBytes = std::numeric_limits<std::uint64_t>::max();
  return {.max_buffer_bytes = kMostBytes,
          .max_binding_bytes = kMostBytes,
          .binding_alignment = 1,
          .max_workgroup_bytes = kMost,
          .max_workgroup_size = kMost,
          .max_workgroups = kMost,
          .max_storage_buffers = kMost};
}

}  // namespace

std::pair<std::string, std::string> split_assignment(std::string_view flag, const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos || equals + 1 == text.size()) {
    fail("{} '{}': expected a name, '=' and a value", flag, text);
  }
  return {text.substr(0, equals), text.substr(equals + 1)};
}

std::string extension_of(const std::string& file) {
  return cases::lower_case(std::filesystem::path(file).extension());
}

bool is_picture_name(const std::string& file) {
  const std::string extension = extension_of(file);
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

std::vector<cases::NamedTensor> read_inputs(const Options& options, Console& console) {
  std::vector<cases::NamedTensor> tensors;
  for (const std::string& assignment : options.inputs) {
    const auto [name, file] = split_assignment("-i", assignment);
    console.progress(tensors.size(), options.inputs.size(), "reading " + file);
    const auto warn = [&](const std::string& flaw) { console.notice(fmt::format("{}: {}", file, flaw)); };
    if (std::optional<HostTensor> picture = io::read_picture(file, warn)) {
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

KernelChoice forced_kernel(const Options& options) {
  if (!options.variant.empty() && kernels::find_variant(options.variant) == nullptr) {
    fail("--variant '{}': there is no such variant; `wgops ops OP` lists them", options.variant);
  }
  KernelChoice kernel{.variant = options.variant};
  for (const std::string& assignment : options.tunables) {
    const auto [name, text] = split_assignment("--set", assignment);
    if (!kernels::is_tunable(name))
      fail("--set '{}': there is no such tunable; `wgops ops OP` lists them", assignment);
    const char* const last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data(), last, kernel.tunables[name]);
    if (error != std::errc{} || end != last) fail("--set '{}': the value must be an integer", assignment);
  }
  return kernel;
}

std::vector<cases::Case> load_cases(const Options& options, Console& console) {
  const std::vector<std::filesystem::path> paths(options.paths.begin(), options.paths.end());
  if (options.max_error && !(std::isfinite(*options.max_error) && *options.max_error >= 0))
    fail("--max-error is {}, but must be finite and not negative", *options.max_error);
  Attributes extents;
  for (const std::string& assignment : options.extents) {
    const auto [symbol, text] = split_assignment("--dim", assignment);
    extents[symbol] = with_context("--dim " + symbol, [&] { return cases::parse_attribute(text); });
  }
  if (!options.inputs.empty() && (paths.size() != 1 || extension_of(options.paths[0]) != ".onnx"))
    fail("-i gives the inputs of one .onnx model, but PATH is {}", fmt::join(options.paths, ", "));
  const std::vector<cases::NamedTensor> inputs = read_inputs(options, console);
  std::vector<cases::Case> all =
      cases::load_cases(paths, {.op = options.op,
                                .filter = options.filter,
                                .preset = options.preset,
                                .is_tunable = kernels::is_tunable,
                                .load_model = [&](const std::filesystem::path& model) {
                                  console.progress(0, 1, "reading " + model.string());
                                  return harness::load_onnx_cases(model, extents, inputs);
                                }});
  if (all.empty()) {
    fail("no case found in {}{}{}", fmt::join(options.paths, ", "),
         options.filter.empty() ? "" : fmt::format(" with '{}' in its name", options.filter),
         options.preset.empty() ? "" : fmt::format(" for the preset {}", options.preset));
  }
  // A file's notice comes with each of its cases.
  std::set<std::pair<std::string_view, std::string_view>> shown;
  for (cases::Case& test : all) {
    test.max_error = options.max_error;
    test.max_loop_trips = options.max_loop_trips;
    for (const std::string& notice : test.notices) {
      if (shown.emplace(test.file, notice).second)
        console.notice(fmt::format("{}: {}", test.where(), notice));
    }
  }
  return all;
}

Limits held_limits(const Options& options, Limits limits) {
  if (options.default_limits) limits = {};
  limits.max_binding_bytes =
      std::min(limits.max_binding_bytes, options.max_binding.value_or(limits.max_binding_bytes));
  return limits;
}

Device open_device(const Options& options, Console& console, Purpose purpose) {
  DeviceOptions wanted{.adapter = options.device,
                       .optional_features = purpose != Purpose::running || !options.default_limits};
  if (options.default_limits || options.max_binding) wanted.limits = held_limits(options, no_limits());
  Device device(wanted);
  if (purpose != Purpose::tuning && !options.tuning.empty()) {
    for (const std::string& notice : device.load_tuning(options.tuning)) console.notice(notice);
  }
  return device;
}

std::optional<io::OutputFile> open_report(const std::string& path) {
  if (path.empty()) return std::nullopt;
  return io::OutputFile(path);
}

void finish_report(io::OutputFile& file, std::string_view text) {
  file.write(text);
  file.commit();
}

}  // namespace wgops::cli
