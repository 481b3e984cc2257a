#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <wgops/error.hpp>

#include <string_view>
#include <utility>

namespace wgops {

template <class E = InvalidArgument, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw E(fmt::format(format, std::forward<Args>(args)...));
}

/// Runs `body`. An error that leaves it keeps its type and gains `where` in front.
template <class F>
decltype(auto) with_context(std::string_view where, F&& body) {
  try {
    return std::forward<F>(body)();
  } catch (const InvalidArgument& error) {
    fail<InvalidArgument>("{}: {}", where, error.what());
  } catch (const Unsupported& error) {
    fail<Unsupported>("{}: {}", where, error.what());
  } catch (const DeviceError& error) {
    fail<DeviceError>("{}: {}", where, error.what());
  }
}

}  // namespace wgops
