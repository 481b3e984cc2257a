#include <algorithm>
#include <cmath>

#include "cases/load.hpp"
#include "cases/metric.hpp"
#include "cases/operands.hpp"
#include "cases/read_graph.hpp"
#include "core/fail.hpp"
#include "core/graph_json.hpp"
#include "core/json.hpp"
#include "graph/plan.hpp"

namespace wgops::cases {
namespace {

/// Takes off the `|` marks around each line of a table that was copied from a web page. Lines keep their
/// numbers.
std::string unpaste(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
    if (line.starts_with('|')) line.remove_prefix(1);
    if (line.ends_with('|')) line.remove_suffix(1);
    plain.append(line).push_back('\n');
  }
  return plain;
}

Json parse_document(std::string_view text) {
  if (text.size() > kMaxCaseFileBytes)
    fail<Unsupported>("larger than the limit of {} bytes", kMaxCaseFileBytes);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    fail("the text is UTF-16: save it as UTF-8");
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  if (start == std::string_view::npos) fail("the file is empty");
  return text[start] == '|' ? Json::parse(unpaste(text)) : Json::parse(text);
}

/// The operator that the file is named after, or else the nearest such folder.
const ops::Operator* operator_in_path(const std::filesystem::path& file) {
  if (const ops::Operator* op = ops::find_operator(file.stem().string())) return op;
  std::error_code ignored;
  for (auto path = std::filesystem::absolute(file, ignored).lexically_normal(); path.has_relative_path();
       path = path.parent_path()) {
    if (const ops::Operator* op = ops::find_operator(path.filename().string())) return op;
  }
  return nullptr;
}

bool fits(const ops::Operator& op, const Json& entry) {
  std::size_t inputs = 0;
  for (const std::string& name : entry.at("inputs").keys()) {
    if (find_host_operand(op, name) != nullptr) continue;
    if (!find_input(op, name)) return false;
    ++inputs;
  }
  const auto is_output = [&](const std::string& name) { return find_output(op, name).has_value(); };
  const bool repeats = !op.inputs.empty() && op.inputs[0].repeats;
  return ((inputs >= ops::count_required(op.inputs) && inputs <= op.inputs.size()) ||
          (repeats && inputs > 0)) &&
         std::ranges::all_of(entry.at("outputs").keys(), is_output);
}

/// The one operator whose operand names fit the case.
const ops::Operator& operator_by_operands(const Json& entry) {
  std::vector<std::string_view> names;
  for (const ops::Operator* op : ops::all_operators()) {
    if (fits(*op, entry)) names.push_back(op->name());
  }
  // Files that name no operator are older than the others that share these two's operands.
  for (const std::string_view first : {"Gather", "Pow"}) {
    const auto shares = [&](std::string_view name) { return name.starts_with(first) || name == "BitShift"; };
    if (std::ranges::count(names, first) > 0 && std::ranges::all_of(names, shares)) names = {first};
  }
  if (names.size() != 1) {
    fail("op is missing, and the inputs {} fit {}: give --op", entry.at("inputs").keys(),
         names.empty() ? "no operator" : fmt::format("{}", fmt::join(names, ", ")));
  }
  return ops::get_operator(names[0]);
}

std::optional<double> read_tolerance(const Json& output, const Json& entry, std::string_view key) {
  const std::optional<Json> value = output.find(key) ? output.find(key) : entry.find(key);
  if (!value) return {};
  if (!std::isfinite(value->number()) || value->number() < 0) value->must_be("finite and not negative");
  return value->number();
}

/// Reads the cases of one file.
class FileReader {
 public:
  FileReader(const Json& document, const std::filesystem::path& file, const LoadOptions& options)
      : tensors_(document), options_(options) {
    if (const auto op = document.find("op")) {
      if (op->string() != kGraphOp) op_ = &ops::get_operator(op->string());
    } else {
      op_ = options.op.empty() ? operator_in_path(file) : &ops::get_operator(options.op);
    }
    read_space(document, shared_);
  }

  Case read(const Json& entry) {
    Case test = shared_;
    MetricScope scope;
    if (entry.find("graph")) {
      read_graph_call(entry, test, scope);
    } else {
      read_operator_call(entry, test, scope);
    }
    test.request.outputs = graph::infer(test.network.get(), test.request);
    draw_in_range(test);
    read_kernel(entry, test);
    read_bench(entry, test, scope);
    if (const auto skip = entry.find("skipGpu")) {
      const std::optional<Json> reason = skip->is_object() ? skip->find("reason") : skip;
      const std::string why = !reason               ? "no reason given"
                              : reason->is_string() ? reason->string()
                                                    : reason->excerpt();
      if (why != "false")
        test.notices.push_back(fmt::format("marked skipGpu ({}), but run all the same", why));
    }
    return test;
  }

 private:
  void read_operator_call(const Json& entry, Case& test, MetricScope& scope) {
    const ops::Operator* named = entry.find("op") ? &ops::get_operator(entry.at("op").string()) : op_;
    const ops::Operator& op = named != nullptr ? *named : operator_by_operands(entry);
    test.request.op = op.id;
    test.request.attributes = read_attributes(entry.find("attrs"));
    const Json inputs = entry.at("inputs");
    const std::vector<std::string> names = inputs.keys();
    for (const std::size_t position : match_inputs(op, names)) {
      if (position < names.size()) {
        read_input(inputs, names[position], test, scope);
      } else {
        test.inputs.emplace_back();
        test.request.inputs.push_back({test.request.inputs[0].dtype, {0}});
      }
    }
    for (const std::string& name : names) {
      if (const ops::AttributeInfo* operand = find_host_operand(op, name))
        add_host_operand(test.request.attributes, *operand, read_host_input(inputs, name, scope));
    }
    const std::vector<std::string> outputs = entry.at("outputs").keys();
    std::vector<std::string> ordered(outputs.size());
    for (const std::string& name : outputs) {
      if (const std::size_t position = output_position(op, name); position < ordered.size())
        ordered[position] = name;
    }
    if (outputs.empty() || std::ranges::count(ordered, "") > 0)
      fail("outputs has {}, but {} has {}", outputs, op.name(),
           op.outputs[0].repeats    ? "outputs numbered from 0"
           : op.outputs.size() == 1 ? "1 output"
                                    : "outputs of which only the last may be left out");
    for (const std::string& name : ordered) read_output(entry, name, test, scope);
  }

  void read_graph_call(const Json& entry, Case& test, MetricScope& scope) {
    test.request.op = kGraphOp;
    test.network = std::make_shared<const graph::Network>(read_graph(entry, tensors_));
    for (const graph::Input& input : test.network->inputs) {
      if (input.on_host) {
        test.request.attributes[input.name] =
            ops::to_attribute(read_host_input(entry.at("inputs"), input.name, scope));
      } else {
        read_input(entry.at("inputs"), input.name, test, scope);
      }
    }
    for (const std::string& name : test.network->output_names()) read_output(entry, name, test, scope);
  }

  void read_input(const Json& inputs, const std::string& name, Case& test, MetricScope& scope) {
    const Json tensor = inputs.at(name);
    const TensorSpec spec = scope.shapes[name] = TensorReader::spec(tensor);
    test.inputs.push_back(tensors_.contents(tensor, spec, test.inputs.size()));
    test.request.inputs.push_back(spec);
  }

  HostTensor read_host_input(const Json& inputs, const std::string& name, MetricScope& scope) {
    const Json tensor = inputs.at(name);
    const TensorSpec spec = scope.shapes[name] = TensorReader::spec(tensor);
    with_context(tensor.path(), [&] { ops::check_host_operand(spec); });
    if (spec.elements() > 0 && !tensor.find("data") && !tensor.find("dist"))
      tensor.must_be("a tensor with data");
    return make_tensor(spec, tensors_.contents(tensor, spec, 0));
  }

  void read_output(const Json& entry, const std::string& name, Case& test, MetricScope& scope) {
    const Json tensor = entry.at("outputs").at(name);
    const TensorSpec spec = scope.shapes[name] = TensorReader::spec(tensor);
    const std::optional<Json> allow_nan =
        tensor.find("allowNaN") ? tensor.find("allowNaN") : entry.find("allowNaN");
    const bool draws_nan = std::ranges::any_of(
        test.inputs, [](const Fill& fill) { return std::holds_alternative<fill::Bits>(fill); });
    test.request.outputs.push_back(spec);
    test.outputs.push_back({.data = tensors_.data(tensor, spec),
                            .tolerance = read_tolerance(tensor, entry, "tolerance"),
                            .relative_tolerance = read_tolerance(tensor, entry, "relTolerance"),
                            .allow_nan = allow_nan ? allow_nan->flag() : draws_nan});
  }

  bool known_tunable(const std::string& name, Case& test) const {
    if (!options_.is_tunable || options_.is_tunable(name)) return true;
    std::string notice = fmt::format("there is no tunable {}, so it is ignored", name);
    if (std::ranges::count(test.notices, notice) == 0) test.notices.push_back(std::move(notice));
    return false;
  }

  /// The member `key`, which maps the names of tunables to something.
  static std::optional<Json> find_tunables(const Json& holder, std::string_view key) {
    std::optional<Json> found = holder.find(key);
    if (found && found->keys().size() > kMaxTunables)
      found->must_be(fmt::format("at most {} names", kMaxTunables));
    return found;
  }

  void read_space(const Json& holder, Case& test) const {
    const std::optional<Json> space = find_tunables(holder, "tunableSpace");
    if (!space) return;
    for (const std::string& name : space->keys()) {
      if (!known_tunable(name, test)) continue;
      const Json values = space->at(name);
      if (values.size() > kMaxTunables) values.must_be(fmt::format("at most {} values", kMaxTunables));
      test.tunable_space[name] = values.integers();
    }
  }

  void read_kernel(const Json& entry, Case& test) const {
    if (const auto variant = entry.find("variant")) test.kernel.variant = variant->string();
    if (const auto tunables = find_tunables(entry, "tunables")) {
      for (const std::string& name : tunables->keys()) {
        if (known_tunable(name, test)) test.kernel.tunables[name] = tunables->at(name).integer();
      }
    }
    read_space(entry, test);
  }

  static void read_bench(const Json& entry, Case& test, MetricScope& scope) {
    if (const auto preset = entry.find("preset")) {
      test.preset = preset->string();
      if (std::ranges::count(kPresets, test.preset) == 0)
        preset->must_be(fmt::format("one of {}", fmt::join(kPresets, ", ")));
    }
    const std::optional<Json> bench = entry.find("bench");
    if (!bench) return;
    if (const auto primary = bench->find("primary")) test.primary = primary->flag();
    if (const auto vars = entry.find("vars")) {
      for (const std::string& name : vars->keys()) {
        const Json value = vars->at(name);
        if (!value.is_object() && !value.is_array()) scope.args[name] = value.attribute();
      }
    }
    const std::optional<Json> metrics = bench->find("metrics");
    for (std::size_t i = 0; metrics && i < metrics->size(); ++i) {
      const Json metric = metrics->item(i);
      const std::string type = metric.at("type").string();
      if (type == "bandwidth" && !test.metric_bytes)
        test.metric_bytes = read_metric(metric, scope, "a number of bytes");
      if (type != "gflops" || test.metric_flops || !metric.find("value")) continue;
      try {
        test.metric_flops = read_metric(metric, scope, "a number of operations");
      } catch (const Error& error) {
        test.notices.push_back(fmt::format("{}; the count is taken from the shapes", error.what()));
      }
    }
  }

  static double read_metric(const Json& metric, const MetricScope& scope, std::string_view unit) {
    const Json value = metric.at("value");
    const auto evaluate = [&] { return evaluate_metric(value.string(), scope); };
    const double count = value.is_string()
                             ? with_context(fmt::format("{} {}", value.path(), value.excerpt()), evaluate)
                             : value.number();
    if (count < 0) value.must_be(unit);
    return count;
  }

  TensorReader tensors_;
  const LoadOptions& options_;
  const ops::Operator* op_ = nullptr;
  Case shared_;  ///< what the file says for all of its cases
};

/// A case whose preset is none of ours is kept, so that its error is seen.
bool in_preset(const Json& entry, std::string_view wanted) {
  if (wanted.empty() || wanted == "all") return true;
  const std::optional<Json> preset = entry.find("preset");
  if (!preset) return false;
  const std::string own = preset->string();
  return own == wanted || own == "all" || std::ranges::count(kPresets, own) == 0;
}

}  // namespace

std::vector<Case> parse_cases(std::string_view text, const std::filesystem::path& file,
                              const LoadOptions& options) {
  std::vector<Case> cases;
  try {
    const Json document = parse_document(text);
    if (!document.is_object()) document.must_be("an object with cases");
    const Json entries = document.at("cases");
    if (entries.size() > kMaxCasesInFile) {
      fail<Unsupported>("{} cases are past the limit of {} a file", entries.size(), kMaxCasesInFile);
    }
    FileReader reader(document, file, options);
    for (std::size_t i = 0; i < entries.size(); ++i) {
      std::string name = fmt::format("#{}", i + 1);
      try {
        if (const auto given = entries.item(i).find("name"); given && !given->string().empty())
          name = given->string();
        const Json entry = entries.item(i).as_root();
        if (name.find(options.filter) == std::string::npos || !in_preset(entry, options.preset)) continue;
        cases.push_back(reader.read(entry));
        cases.back().file = file.string();
        cases.back().name = name;
      } catch (const Error&) {
        cases.push_back(failed_case(file.string(), name));
      }
    }
  } catch (const Error&) {
    cases.push_back(failed_case(file.string()));
  }
  return cases;
}

}  // namespace wgops::cases
