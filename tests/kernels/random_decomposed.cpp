#include "kernels/random_decomposed.hpp"

#include "cases/case.hpp"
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
    request.attributes["count"] = ops::kOnlyCount;
    const cases::Case counting = cases::make_case("count", request);
    const HostTensor count = cases::expected_outputs(counting, cases::make_inputs(counting))[0];
    request.attributes["count"] = static_cast<std::int64_t>(count.bits(0));
  }
  return request;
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
