#pragma once

#include <wgops/types.hpp>

#include <string>
#include <string_view>

namespace wgops::io {

inline constexpr std::size_t kMaxNpyHeaderBytes = std::size_t{1} << 20;

struct NpyHeader {
  TensorSpec spec;
  bool big_endian = false;
  bool fortran_order = false;
};

/// Reads the Python dictionary at the start of a .npy file.
NpyHeader parse_npy_header(std::string_view text);
/// That dictionary for a little-endian, row-major array.
std::string npy_header_text(const TensorSpec& spec);

}  // namespace wgops::io
