#pragma once

#include <wgops/generator.hpp>

#include <unordered_map>
#include <variant>

#include "commands.hpp"
#include "runtime/context.hpp"

/// The objects that JavaScript holds by number.
namespace wgops::web {

/// A request that waits for the result of a command.
struct Job {
  Task<std::string> answer;
  Waiter waiter;
};

using Held = std::variant<Device, Tensor, Prepared, Model, std::shared_ptr<Generator>, Job>;

inline std::unordered_map<std::int64_t, Held> handles;

inline std::int64_t hold(Held object) {
  static std::int64_t last = 0;
  return handles.emplace(++last, std::move(object)).first->first;
}

template <class Object>
Object& held(const Json& number) {
  return std::get<Object>(handles.at(number.integer()));
}

/// Holds it, and says where it lies.
inline std::string tensor_json(const Tensor& tensor) {
  return fmt::format(R"({{"id":{},"spec":{},"buffer":{},"offset":{}}})", hold(tensor),
                     spec_json(tensor.spec()), number_of(runtime::Access::state(tensor).buffer->handle.get()),
                     tensor.offset());
}

}  // namespace wgops::web
