#pragma once

#include "cases/load.hpp"
#include "host_support.hpp"

namespace wgops::testing {

/// A file whose one case, "c", has the given members.
inline std::string file_with(const std::string& op, const std::string& members) {
  return R"({"op": ")" + op + R"(", "fixtureArrays": {"pair": [5, 6]}, "cases": [{"name": "c", )" + members +
         "}]}";
}

inline cases::Case parse_one(const std::string& text, const cases::LoadOptions& options = {}) {
  std::vector<cases::Case> all = cases::parse_cases(text, "f.json", options);
  REQUIRE(all.size() == 1);
  return all[0];
}

/// The members of a Transpose case of rank 1, whose input has `contents` among its own.
inline std::string copy_of(const std::string& dtype, int length, const std::string& contents = "") {
  const std::string spec = R"("dtype": ")" + dtype + R"(", "shape": [)" + std::to_string(length) + "]";
  return R"("inputs": {"x": {)" + spec + (contents.empty() ? "" : ", " + contents) +
         R"(}}, "outputs": {"y": {)" + spec + "}}";
}

}  // namespace wgops::testing
