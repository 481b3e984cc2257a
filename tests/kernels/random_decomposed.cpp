#include "kernels/random_decomposed.hpp"

#include "graph/plan.hpp"
#include "kernels/draw.hpp"

namespace wgops::test {
namespace {

const Draws& all_draws() {
  static const Draws draws = [] {
    Draws all;
    for (const auto family : {quantized_draws, sequence_draws, selecting_draws, fused_draws})
      all.merge(family());
    return all;
  }();
  return draws;
}

}  // namespace

bool has_own_draw(std::string_view op) { return all_draws().contains(ops::get_operator(op).name()); }

Request random_own_request(std::string_view op, Random& random, std::int64_t elements) {
  Draw draw{random, elements, {std::string(op)}};
  all_draws().at(op)(draw);
  Request& request = draw.request;
  while (request.inputs.size() > 1 && request.inputs.back().shape == Shape{0}) request.inputs.pop_back();
  if (ops::get_operator(op).counts) {
    // For the values that a case with the seed 0 has.
    Request only_count = request;
    only_count.attributes["count"] = ops::kOnlyCount;
    only_count.attributes.erase("num_outputs");
    const cases::Case counting = cases::make_case("count", only_count);
    const HostTensor count = cases::expected_outputs(counting, cases::make_inputs(counting))[0];
    request.attributes["count"] = static_cast<std::int64_t>(count.bits(0));
  }
  return request;
}

bool fits_bindings(const cases::Case& test, std::uint64_t bytes) try {
  graph::make_plan(test.network.get(), test.request, {.limits = {.max_binding_bytes = bytes}});
  return true;
} catch (const Unsupported& error) {
  const std::string message = error.what();
  return message.find("must fit one binding") == std::string::npos &&
         message.find("too many to sort") == std::string::npos;
}

const std::vector<const ops::Operator*>& callable_operators() {
  static const std::vector<const ops::Operator*> callable = [] {
    std::vector<const ops::Operator*> all(ops::all_operators().begin(), ops::all_operators().end());
    std::erase_if(all, [](const ops::Operator* op) { return op->controls; });
    return all;
  }();
  return callable;
}

}  // namespace wgops::test
