#include "bridge.hpp"

#include <cstdint>
#include <cstdlib>
#include <new>

namespace wgops::web {
namespace {

std::string error_json(std::string_view type, std::string_view message) {
  return fmt::format(R"("error":"{}","message":{})", type, json_string(message));
}

/// An exception that escaped into JavaScript would leave the stack where it was.
std::string reply_to(std::string_view text) try {
  const Json request = Json::parse(text);
  return fmt::format(R"("value":{})", answer(request.at("method").string(), request));
} catch (const Unsupported& error) {
  return error_json("Unsupported", error.what());
} catch (const DeviceError& error) {
  return error_json("DeviceError", error.what());
} catch (const std::bad_alloc&) {
  return error_json("Unsupported", "it does not fit in WebAssembly's memory");
} catch (const std::exception& error) {
  return error_json("InvalidArgument", error.what());
}

}  // namespace

std::string bytes_json(std::span<const std::byte> bytes) {
  return fmt::format(R"({{"address":{},"size":{}}})", reinterpret_cast<std::uintptr_t>(bytes.data()),
                     bytes.size());
}

std::span<const std::byte> bytes_of(const Json& place) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it came from `allocate`
  return {reinterpret_cast<const std::byte*>(place.at("address").integer()),
          static_cast<std::size_t>(place.at("size").integer())};
}

std::string spec_json(const TensorSpec& spec) {
  return fmt::format(R"({{"dtype":"{}","shape":{}}})", dtype_name(spec.dtype), spec.shape);
}

}  // namespace wgops::web

extern "C" {

[[clang::export_name("allocate")]] void* wgops_allocate(std::size_t size) { return std::malloc(size + 1); }
[[clang::export_name("release")]] void wgops_release(void* address) { std::free(address); }

/// Returns text that ends with a zero byte.
[[clang::export_name("ask")]] const char* wgops_ask(const char* text, std::size_t size) {
  static std::string reply;
  reply = '{' + wgops::web::reply_to({text, size});
  reply += wgops::web::side_members() + '}';
  return reply.c_str();
}
}
