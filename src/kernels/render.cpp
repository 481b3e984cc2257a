#include <inja/inja.hpp>

#include <map>
#include <mutex>

#include "kernels/plan.hpp"

namespace wgops::kernels {
namespace {

std::string_view source_of(const std::string& file) {
  static const std::map<std::string_view, std::string_view> sources{
#include "shaders.inc"
  };
  return sources.at(file);
}

class Renderer {
 public:
  Renderer() {
    environment_.set_trim_blocks(true);
    environment_.set_lstrip_blocks(true);
    environment_.set_search_included_templates_in_files(false);
    environment_.set_include_callback([this](const auto& /*folder*/, const std::string& file) {
      return environment_.parse(source_of(file));
    });
    // inja's own division gives floats.
    environment_.add_callback("quotient", 2, [](inja::Arguments& arguments) {
      return arguments[0]->get<std::int64_t>() / arguments[1]->get<std::int64_t>();
    });
    environment_.add_callback("text", 1, [](inja::Arguments& arguments) { return arguments[0]->dump(); });
    environment_.add_callback("vector", 1, [](inja::Arguments& arguments) {
      const auto size = arguments[0]->get<int>();
      return size == 1 ? "u32" : "vec" + std::to_string(size) + "u";
    });
  }

  std::string render(const inja::json& key) {
    const std::scoped_lock lock(mutex_);
    const std::string file = key.at("file");
    if (!templates_.contains(file)) templates_.emplace(file, environment_.parse(source_of(file)));
    return environment_.render(templates_.at(file), key);
  }

 private:
  std::mutex mutex_;
  inja::Environment environment_;
  std::map<std::string, inja::Template> templates_;
};

}  // namespace

std::string render_shader(const std::string& shader_key) {
  static Renderer renderer;
  return renderer.render(inja::json::parse(shader_key));
}

}  // namespace wgops::kernels
