#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <wgops/error.hpp>

#include <concepts>
#include <string_view>
#include <utility>

namespace wgops {

template <class E = InvalidArgument, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw E(fmt::format(format, std::forward<Args>(args)...));
}

/// Runs `body`. An error that leaves it keeps its type and gains `where` in front: text, or a function that
/// makes the text only then.
template <class Where, class F>
decltype(auto) with_context(const Where& where, F&& body) {
  const auto text = [&] {
    if constexpr (std::invocable<Where>) {
      return where();
    } else {
      return std::string_view(where);
    }
  };
  try {
    return std::forward<F>(body)();
  } catch (const InvalidArgument& error) {
    fail<InvalidArgument>("{}: {}", text(), error.what());
  } catch (const Unsupported& error) {
    fail<Unsupported>("{}: {}", text(), error.what());
  } catch (const DeviceError& error) {
    fail<DeviceError>("{}: {}", text(), error.what());
  }
}

}  // namespace wgops
