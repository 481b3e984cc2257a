#pragma once

#include <wgops/device.hpp>

#include <string>
#include <vector>

#include "cases/case.hpp"

namespace wgops::test {

/// Where a run puts its operands, in buffers that end with the last of them.
struct Layout {
  std::uint64_t offset = 0;  ///< bytes before each operand
  bool arena = false;        ///< all in one buffer
  std::int64_t pitch = 0;  ///< elements after each run of an input's axis number `pitched_axis` from the end
  std::size_t pitched_axis = 1;
  bool prepared = false;
  bool checks_bounds = false;  ///< runs the shaders once more, with every index checked
};

std::string to_string(const Layout& layout);

/// Runs a case with its own `kernel`. Returns what went wrong, in or outside the output; empty if nothing
/// did.
std::string run_placed(const Device& gpu, const cases::Case& test, const std::vector<HostTensor>& inputs,
                       const HostTensor& expected, const Layout& layout);

/// The same, making the inputs and the expected output.
std::string run_placed(const Device& gpu, const cases::Case& test, const Layout& layout = {});

}  // namespace wgops::test
