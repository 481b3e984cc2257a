#include "runtime/tuning.hpp"

#include <nlohmann/json.hpp>

#include <fstream>
#include <ranges>

#include "core/fail.hpp"

namespace wgops::runtime {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kFormat = "wgops-tuning";
constexpr int kVersion = 1;

/// Containers go by their type's name, because printing one recurses as deep as it nests.
std::string describe(const Json& value) {
  return value.is_structured() ? fmt::format("an {}", value.type_name()) : value.dump();
}

const Json::object_t& as_object(const Json& value, const char* name) {
  if (!value.is_object()) fail("{} is {}, but must be an object", name, describe(value));
  return value.get_ref<const Json::object_t&>();
}

const Json& field(const Json::object_t& object, const char* name) {
  const auto found = object.find(name);
  if (found == object.end()) fail("{} is missing", name);
  return found->second;
}

KernelChoice read_choice(const Json& entry) {
  const Json::object_t& fields = as_object(entry, "the entry");
  const Json& variant = field(fields, "variant");
  if (!variant.is_string()) fail("variant is {}, but must be a string", describe(variant));
  KernelChoice choice{.variant = variant.get<std::string>()};
  for (const auto& [name, value] : as_object(field(fields, "tunables"), "tunables")) {
    if (!value.is_number_integer()) fail("tunable {} is {}, but must be an integer", name, describe(value));
    choice.tunables[name] = value.get<std::int64_t>();
  }
  return choice;
}

TuningFile read_contents(const Json& root) {
  const Json::object_t& fields = as_object(root, "the file");
  const Json& format = field(fields, "format");
  if (!format.is_string() || format.get<std::string>() != kFormat) {
    fail("format is {}, but a tuning file has \"{}\"", describe(format), kFormat);
  }
  const Json& version = field(fields, "version");
  if (!version.is_number_integer() || version.get<std::int64_t>() != kVersion) {
    fail("version is {}, but this wgops reads version {}", describe(version), kVersion);
  }
  TuningFile contents;
  for (const auto& [adapter, kinds] : as_object(field(fields, "adapters"), "adapters")) {
    kernels::Tuning& tuning = contents[adapter];
    for (const auto& [kind, entry] : as_object(kinds, adapter.c_str())) {
      tuning[kind] = with_context(fmt::format("{}: {}", adapter, kind), [&] { return read_choice(entry); });
    }
  }
  return contents;
}

/// The name in `choice` that this build does not know, or nothing.
std::string unknown_name(const KernelChoice& choice) {
  if (!choice.variant.empty() && kernels::find_variant(choice.variant) == nullptr) return choice.variant;
  for (const auto& [name, value] : choice.tunables) {
    if (!kernels::is_tunable(name)) return name;
  }
  return {};
}

}  // namespace

TuningFile read_tuning_file(const std::filesystem::path& file) {
  return with_context(file.string(), [&] {
    std::error_code ignored;
    std::ifstream stream;
    if (std::filesystem::is_regular_file(file, ignored)) stream.open(file, std::ios::binary);
    if (!stream.is_open()) fail("cannot open the tuning file");
    try {
      return read_contents(Json::parse(stream));
    } catch (const Json::exception& error) {
      fail("the tuning file is damaged: {}", error.what());
    }
  });
}

std::string to_json(const TuningFile& contents) {
  Json adapters = Json::object();
  for (const auto& [adapter, tuning] : contents) {
    Json& kinds = adapters[adapter] = Json::object();
    for (const auto& [kind, choice] : tuning) {
      kinds[kind] = {{"variant", choice.variant}, {"tunables", choice.tunables}};
    }
  }
  const Json root{{"format", kFormat}, {"version", kVersion}, {"adapters", adapters}};
  return root.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

kernels::Tuning usable_tuning(const std::filesystem::path& file, const std::string& adapter,
                              std::vector<std::string>& notices) {
  const TuningFile contents = read_tuning_file(file);
  const auto found = contents.find(adapter);
  if (found == contents.end()) {
    notices.push_back(fmt::format("{} is ignored: it is for {}, not for \"{}\"", file.string(),
                                  std::views::keys(contents), adapter));
    return {};
  }
  kernels::Tuning usable;
  for (const auto& [kind, choice] : found->second) {
    if (const std::string name = unknown_name(choice); name.empty()) {
      usable[kind] = choice;
    } else {
      notices.push_back(
          fmt::format("{}: the entry for {} is ignored: this wgops has no {}", file.string(), kind, name));
    }
  }
  return usable;
}

}  // namespace wgops::runtime
