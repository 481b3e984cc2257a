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
  explicit Renderer(const std::string& main_file) {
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
    template_ = environment_.parse(source_of(main_file));
  }

  std::string render(const inja::json& key) { return environment_.render(template_, key); }

 private:
  inja::Environment environment_;
  inja::Template template_;
};

/// Each file has its own, which nothing changes once it is made, so that threads render side by side.
Renderer& renderer_of(const std::string& file) {
  static std::mutex mutex;
  static std::map<std::string, Renderer> renderers;
  const std::scoped_lock lock(mutex);
  return renderers.try_emplace(file, file).first->second;
}

}  // namespace

std::string render_shader(const std::string& shader_key) {
  const inja::json key = inja::json::parse(shader_key);
  return renderer_of(key.at("file")).render(key);
}

}  // namespace wgops::kernels
