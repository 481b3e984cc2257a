#include "cases/operands.hpp"

#include <cctype>
#include <cmath>
#include <limits>

#include "core/fail.hpp"
#include "core/json.hpp"

namespace wgops::cases {

Attribute parse_attribute(std::string_view text) {
  const std::size_t start = text.find_first_not_of(" \t");
  if (start == std::string_view::npos) fail("the value is empty");
  const bool is_word =
      std::isalpha(static_cast<unsigned char>(text[start])) != 0 && text != "true" && text != "false";
  return with_context(fmt::format("{:?}", text.substr(0, 80)), [&]() -> Attribute {
    // JSON has no words for these.
    if (text == "nan" || text == "NaN") return std::numeric_limits<double>::quiet_NaN();
    if (text == "inf" || text == "Infinity") return HUGE_VAL;
    if (text == "-inf" || text == "-Infinity") return -HUGE_VAL;
    return is_word ? std::string(text) : Json::parse(text).attribute();
  });
}

Call bind_operands(const ops::Operator& op, Attributes attributes, std::vector<NamedTensor> tensors) {
  Call call{{.op = std::string(op.id), .attributes = std::move(attributes)}};
  std::vector<std::string> names;
  for (const NamedTensor& given : tensors) {
    names.push_back(given.name);
    if (const ops::AttributeInfo* operand = find_host_operand(op, given.name))
      add_host_operand(call.request.attributes, *operand, given.tensor);
  }
  for (const std::size_t position : match_inputs(op, names)) {
    call.inputs.push_back(position < tensors.size() ? std::move(tensors[position].tensor)
                                                    : HostTensor({call.inputs[0].spec.dtype, {0}}));
    call.request.inputs.push_back(call.inputs.back().spec);
  }
  // Only a run tells the outputs of an operator that counts.
  if (!op.counts) call.request.outputs = infer_outputs(call.request);
  return call;
}

}  // namespace wgops::cases
