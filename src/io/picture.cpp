#include "io/picture.hpp"

#include <libexif/exif-data.h>
#include <turbojpeg.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <memory>

#include "core/fail.hpp"

namespace wgops::io {
namespace {

constexpr std::string_view kPngSignature = "\x89PNG";
constexpr std::string_view kJpegSignature = "\xff\xd8\xff";

HostTensor decode_jpeg(std::span<const unsigned char> bytes) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> decoder(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  const auto check = [&](int status) {
    if (status != 0) fail("the JPEG is damaged or truncated: {}", tj3GetErrorStr(decoder.get()));
  };
  check(tj3Set(decoder.get(), TJPARAM_STOPONWARNING, 1));
  check(tj3Set(decoder.get(), TJPARAM_SCANLIMIT, 500));
  check(tj3DecompressHeader(decoder.get(), bytes.data(), bytes.size()));
  const int colours = tj3Get(decoder.get(), TJPARAM_COLORSPACE);
  if (colours == TJCS_CMYK || colours == TJCS_YCCK) fail<Unsupported>("the JPEG is CMYK: save it as RGB");
  if (const int bits = tj3Get(decoder.get(), TJPARAM_PRECISION); bits != 8)
    fail<Unsupported>("the JPEG has {} bits a sample, but must have 8", bits);
  const bool grey = colours == TJCS_GRAY;
  HostTensor pixels = allocate_picture(DType::uint8, tj3Get(decoder.get(), TJPARAM_JPEGHEIGHT),
                                       tj3Get(decoder.get(), TJPARAM_JPEGWIDTH), grey ? 1 : 3);
  check(tj3Decompress8(decoder.get(), bytes.data(), bytes.size(),
                       reinterpret_cast<unsigned char*>(pixels.data.data()), 0, grey ? TJPF_GRAY : TJPF_RGB));
  return pixels;
}

/// From a JPEG file, or from an Exif block with its header. 1 is upright.
int orientation_of(std::span<const unsigned char> bytes) {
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

HostTensor allocate_picture(DType dtype, std::int64_t height, std::int64_t width, std::int64_t channels) {
  if (height < 1 || width < 1) fail("the picture has no pixels");
  if (static_cast<std::uint64_t>(height * width) > kMaxPicturePixels)
    fail<Unsupported>("{} by {} pixels are past the limit of {}", width, height, kMaxPicturePixels);
  return HostTensor({dtype, {height, width, channels}});
}

std::optional<HostTensor> read_picture(const std::filesystem::path& path) {
  // A pipe could not be read again as another kind of file.
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return {};
  std::ifstream stream(path, std::ios::binary);
  std::string start(4, '\0');
  stream.read(start.data(), std::ssize(start));
  if (!start.starts_with(kPngSignature) && !start.starts_with(kJpegSignature)) return {};
  stream.seekg(0);
  const std::vector<unsigned char> bytes(std::istreambuf_iterator<char>(stream), {});
  return with_context(path.string(), [&] {
    if (start.starts_with(kJpegSignature)) return upright(decode_jpeg(bytes), orientation_of(bytes));
    StoredPicture png = decode_png(bytes);
    png.exif.insert(png.exif.begin(), {'E', 'x', 'i', 'f', 0, 0});
    return upright(std::move(png.pixels), orientation_of(png.exif));
  });
}

}  // namespace wgops::io
