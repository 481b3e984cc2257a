#include "kernels/plan_json.hpp"

#include <nlohmann/json.hpp>

#include <map>

#include "core/shape.hpp"

namespace wgops::kernels {
namespace {

using Json = nlohmann::ordered_json;

Json describe(const Binding& binding, std::size_t number) {
  return {{"binding", number},           {"slot", slot_name(binding.slot.kind)},
          {"index", binding.slot.index}, {"offset", binding.offset},
          {"size", binding.size},        {"type", binding.writable ? "storage" : "read-only-storage"}};
}

Json words_of(const HostTensor& constant) {
  std::vector<std::uint32_t> words(round_up(constant.data.size(), 16) / 4);
  std::memcpy(words.data(), constant.data.data(), constant.data.size());
  return words;
}

std::string write_plan(const Plan& plan, const std::function<std::string(const std::string&)>& shader_text,
                       const std::function<Json(const HostTensor&)>& constant_json) {
  Json outputs = Json::array();
  for (const TensorSpec& spec : plan.outputs) {
    outputs.push_back({{"dtype", dtype_name(spec.dtype)}, {"shape", spec.shape}});
  }
  Json constants = Json::array();
  for (const auto& constant : plan.constants) constants.push_back(constant_json(*constant));
  Json shaders = Json::array();
  Json dispatches = Json::array();
  std::map<std::string_view, std::size_t> shader_numbers;
  for (const Dispatch& dispatch : plan.dispatches) {
    const auto [shader, added] = shader_numbers.emplace(*dispatch.shader_key, shaders.size());
    if (added) shaders.push_back(shader_text(*dispatch.shader_key));
    Json bindings = Json::array();
    for (const Binding& binding : dispatch.bindings)
      bindings.push_back(describe(binding, bindings.size() + 1));
    dispatches.push_back({{"shader", shader->second},
                          {"grid", {dispatch.grid_x, dispatch.grid_y, 1}},
                          {"parameters", dispatch.parameters},
                          {"table", dispatch.table},
                          {"bindings", bindings}});
  }
  return Json{{"version", 1},
              {"variant", plan.main_stage().variant},
              {"reason", plan.main_stage().reason},
              {"outputs", outputs},
              {"scratch_bytes", plan.scratch_bytes},
              {"temporaries", plan.temporaries},
              {"constants", constants},
              {"shaders", shaders},
              {"dispatches", dispatches}}
      .dump();
}

}  // namespace

std::string to_json(const Plan& plan) { return write_plan(plan, render_shader, words_of); }

std::string to_json_by_reference(const Plan& plan,
                                 const std::function<std::string(const HostTensor&)>& refer_to) {
  return write_plan(
      plan, [](const std::string& key) { return key; },
      [&](const HostTensor& constant) { return Json::parse(refer_to(constant)); });
}

}  // namespace wgops::kernels
