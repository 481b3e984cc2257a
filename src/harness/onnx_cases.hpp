#pragma once

#include <filesystem>
#include <vector>

#include "cases/case.hpp"
#include "cases/operands.hpp"

namespace wgops::harness {

/// With `inputs`, one case on them, checked against the reference. Otherwise a case for each
/// `test_data_set_*` beside the model, named after the folder and compared as ONNX does. With neither, one
/// case on the declared shapes, whose symbols `extents` settles.
std::vector<cases::Case> load_onnx_cases(const std::filesystem::path& model, const Attributes& extents = {},
                                         const std::vector<cases::NamedTensor>& inputs = {});

}  // namespace wgops::harness
