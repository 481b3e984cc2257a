#include "fuzz/targets.hpp"
#include "host_support.hpp"

TEST_CASE("The fuzzers' seeds and finds run cleanly") {
  for (const wgops::fuzz::Target& target : wgops::fuzz::kTargets) {
    for (const auto& entry :
         std::filesystem::directory_iterator(std::filesystem::path(WGOPS_FUZZ_CORPUS) / target.name)) {
      CAPTURE(entry.path().string());
      CHECK_NOTHROW(target.run(wgops::testing::read_file(entry.path())));
    }
  }
}
