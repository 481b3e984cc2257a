#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/host_tensor.hpp"
#include "io/output_file.hpp"

namespace wgops::io {

inline constexpr std::uint64_t kMaxPicturePixels = std::uint64_t{1} << 28;

/// Told of a flaw that a picture was read in spite of.
using OnWarning = std::function<void(const std::string&)>;

/// A PNG or JPEG file, known by its contents, as (H, W, C) and turned upright as its Exif data says. The
/// samples are the file's own, of uint8 or for a 16-bit PNG uint16: no colour profile is applied. Nothing for
/// a file that is no picture; one of another format is refused by that format's name. Errors name the file.
std::optional<HostTensor> read_picture(const std::filesystem::path& path, const OnWarning& on_warning = {});
std::optional<HostTensor> decode_picture(std::span<const unsigned char> bytes,
                                         const OnWarning& on_warning = {});

/// Throws unless `write_png` takes a tensor of this spec: uint8 or uint16, and (H, W) or (H, W, C) with up to
/// four channels, after any axes of length 1.
void check_picture(const TensorSpec& spec);
/// The caller commits.
void write_png(OutputFile& file, const HostTensor& tensor);

/// For the decoders: the pixels as they are stored, and the Exif block from its TIFF header on.
struct StoredPicture {
  HostTensor pixels;
  std::vector<unsigned char> exif = {};
  std::string warning = {};
};

/// What a JPEG has before its Exif block, and libexif asks for.
inline constexpr std::string_view kExifHeader{"Exif\0\0", 6};

/// Checks the size first: against the limit, and against `most_pixels`, all that the file's bytes could
/// encode.
HostTensor allocate_picture(DType dtype, std::int64_t height, std::int64_t width, std::int64_t channels,
                            std::uint64_t most_pixels);
StoredPicture decode_jpeg(std::span<const unsigned char> bytes);
StoredPicture decode_png(std::span<const unsigned char> bytes);

}  // namespace wgops::io
