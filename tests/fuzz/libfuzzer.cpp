#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "fuzz/targets.hpp"

/// One program serves every target: WGOPS_FUZZ_TARGET names the one to run.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace wgops::fuzz;
  static const Target target = [] {
    const char* name = std::getenv("WGOPS_FUZZ_TARGET");
    const auto found =
        std::ranges::find(kTargets, std::string_view(name != nullptr ? name : ""), &Target::name);
    require(found != kTargets.end(), "WGOPS_FUZZ_TARGET names a target");
    return *found;
  }();
  target.run({reinterpret_cast<const char*>(data), size});
  return 0;
}
