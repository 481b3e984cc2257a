#include "io/picture.hpp"

#include <libexif/exif-data.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iterator>
#include <memory>

#include "core/fail.hpp"

namespace wgops::io {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kPngSignature = "\x89PNG";
constexpr std::string_view kJpegSignature = "\xff\xd8\xff";

/// Enough of a file to tell its format.
constexpr std::size_t kSignatureBytes = 16;

/// A picture format that is not read. In a signature, `?` stands for any byte.
struct OtherFormat {
  std::string_view name;
  std::string_view signature;
};

constexpr auto kOtherFormats = std::to_array<OtherFormat>({{"WebP", "RIFF????WEBP"},
                                                           {"BMP", "BM????\0\0\0\0"sv},
                                                           {"TIFF", "II*\0"sv},
                                                           {"TIFF", "MM\0*"sv},
                                                           {"TIFF", "II+\0"sv},
                                                           {"TIFF", "MM\0+"sv},
                                                           {"GIF", "GIF8?a"},
                                                           {"AVIF", "????ftypavi"},
                                                           {"HEIF", "????ftyphei"},
                                                           {"HEIF", "????ftypmif1"},
                                                           {"JPEG XL", "\xff\x0a"},
                                                           {"JPEG XL", "????JXL \r\n"},
                                                           {"JPEG 2000", "????jP  \r\n"},
                                                           {"OpenEXR", "v/1\x01"},
                                                           {"PGM", "P5\n"},
                                                           {"PPM", "P6\n"}});

bool has_signature(std::span<const unsigned char> bytes, std::string_view signature) {
  const auto fits = [](char wanted, unsigned char byte) {
    return wanted == '?' || static_cast<unsigned char>(wanted) == byte;
  };
  return bytes.size() >= signature.size() &&
         std::ranges::equal(signature, bytes.first(signature.size()), fits);
}

/// Throws for a picture of another format.
bool is_picture(std::span<const unsigned char> start) {
  for (const auto& [name, signature] : kOtherFormats) {
    if (!has_signature(start, signature)) continue;
    fail<Unsupported>(
        "its format is {}, which is neither PNG nor JPEG: convert it to one of those, or to .npy", name);
  }
  return has_signature(start, kPngSignature) || has_signature(start, kJpegSignature);
}

/// 1 is upright.
int orientation_of(std::vector<unsigned char> bytes) {
  bytes.insert(bytes.begin(), kExifHeader.begin(), kExifHeader.end());
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(bytes.data(), bytes.size()), exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
}

HostTensor upright(HostTensor stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool sideways = orientation >= 5;
  const bool last_row_first = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool last_column_first = orientation == 2 || orientation == 3 || orientation >= 7;
  const std::int64_t rows = stored.spec.shape[0];
  const std::int64_t columns = stored.spec.shape[1];
  const std::int64_t pixel_bytes = std::ssize(stored.data) / rows / columns;
  HostTensor turned(stored.spec);
  if (sideways) std::swap(turned.spec.shape[0], turned.spec.shape[1]);
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) {
      const std::int64_t y = last_row_first ? rows - 1 - row : row;
      const std::int64_t x = last_column_first ? columns - 1 - column : column;
      std::copy_n(&stored.data[(row * columns + column) * pixel_bytes], pixel_bytes,
                  &turned.data[(sideways ? x * rows + y : y * columns + x) * pixel_bytes]);
    }
  }
  return turned;
}

}  // namespace

HostTensor allocate_picture(DType dtype, std::int64_t height, std::int64_t width, std::int64_t channels,
                            std::uint64_t most_pixels) {
  if (height < 1 || width < 1) fail("the picture has no pixels");
  if (static_cast<std::uint64_t>(height * width) > kMaxPicturePixels)
    fail<Unsupported>("{} by {} pixels are past the limit of {}", width, height, kMaxPicturePixels);
  if (static_cast<std::uint64_t>(height * width) > most_pixels)
    fail("the picture is truncated: the file is too short for {} by {} pixels", width, height);
  return HostTensor({dtype, {height, width, channels}});
}

std::optional<HostTensor> decode_picture(std::span<const unsigned char> bytes, const OnWarning& on_warning) {
  if (!is_picture(bytes)) return {};
  StoredPicture picture = has_signature(bytes, kJpegSignature) ? decode_jpeg(bytes) : decode_png(bytes);
  if (on_warning && !picture.warning.empty()) on_warning(picture.warning);
  return upright(std::move(picture.pixels), orientation_of(std::move(picture.exif)));
}

std::optional<HostTensor> read_picture(const std::filesystem::path& path, const OnWarning& on_warning) {
  // A pipe could not be read again as another kind of file.
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return {};
  std::ifstream stream(path, std::ios::binary);
  std::vector<unsigned char> bytes(kSignatureBytes);
  bytes.resize(stream.read(reinterpret_cast<char*>(bytes.data()), kSignatureBytes).gcount());
  return with_context(path.string(), [&]() -> std::optional<HostTensor> {
    if (!is_picture(bytes)) return {};
    bytes.insert(bytes.end(), std::istreambuf_iterator<char>(stream), {});
    return decode_picture(bytes, on_warning);
  });
}

}  // namespace wgops::io
