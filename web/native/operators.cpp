// What the package asks about operators, with no device.
#include "operators.hpp"

#include <algorithm>

#include "ops/host_operand.hpp"
#include "ops/operand_names.hpp"

namespace wgops::web {
namespace {

/// Sorts a call's operands by their names. An optional one that is left out before another is null.
std::string match_operands(const Json& given) {
  const ops::Operator& op = ops::get_operator(given.at("op").string());
  const std::vector<std::string> names = read_names(given.at("names"));
  const std::string on_device = json_list(ops::match_inputs(op, names), [&](std::size_t position) {
    return position < names.size() ? json_string(names[position]) : "null";
  });
  std::vector<std::string> on_host;
  std::ranges::copy_if(names, std::back_inserter(on_host),
                       [&](const std::string& name) { return find_host_operand(op, name) != nullptr; });
  return fmt::format(R"({{"onDevice":{},"onHost":{}}})", on_device, json_list(on_host, json_string));
}

/// The attributes that a call's host operands stand for. Strings keep the numbers that JSON would lose.
std::string host_attributes(const Json& given) {
  const ops::Operator& op = ops::get_operator(given.at("op").string());
  const Json operands = given.at("operands");
  Attributes attributes;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Json operand = operands.item(i);
    HostTensor tensor(read_spec(operand));
    std::ranges::copy(bytes_of(operand), tensor.data.begin());
    add_host_operand(attributes, *find_host_operand(op, operand.at("name").string()), tensor);
  }
  return json_object(attributes, [](const Attribute& value) {
    if (const auto* ints = std::get_if<Ints>(&value))
      return json_list(*ints, [](std::int64_t number) { return fmt::format(R"("{}")", number); });
    if (const auto* floats = std::get_if<Floats>(&value))
      return json_list(*floats, [](double number) { return fmt::format(R"("{:.17e}")", number); });
    return json_attribute(value);
  });
}

/// The position of each of a call's declared outputs.
std::string match_outputs(const Json& given) {
  const ops::Operator& op = ops::get_operator(given.at("op").string());
  return json_list(read_names(given.at("names")),
                   [&](const std::string& name) { return fmt::to_string(ops::output_position(op, name)); });
}

std::string name_output(const Json& given) {
  const ops::Operator& op = ops::get_operator(given.at("op").string());
  return json_list(ops::output_names(op, static_cast<std::size_t>(given.at("position").integer())),
                   json_string);
}

}  // namespace

std::string answer_on_operators(std::string_view method, const Json& request) {
  if (method == "operator") return json_string(ops::get_operator(request.at("op").string()).id);
  if (method == "operators")
    return json_list(ops::all_operators(), [](const ops::Operator* op) { return json_string(op->id); });
  if (method == "match") return match_operands(request);
  if (method == "outputs") return match_outputs(request);
  if (method == "names") return name_output(request);
  if (method != "attributes") fail("there is no method '{}'", method);
  return host_attributes(request);
}

}  // namespace wgops::web
