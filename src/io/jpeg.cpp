// clang-format off: libjpeg's headers count on those before them.
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <algorithm>
#include <array>
#include <string>

#include "core/fail.hpp"
#include "io/picture.hpp"

namespace wgops::io {
namespace {

/// A scan can take a few bytes of the file, and a pass over the whole picture.
constexpr int kMaxScans = 500;
/// A Huffman code is at least a bit, and a block covers 32 by 32 pixels at most.
constexpr std::uint64_t kMaxJpegPixelsPerByte = 8192;
constexpr int kExifMarker = JPEG_APP0 + 1;

std::string message_of(j_common_ptr jpeg) {
  std::array<char, JMSG_LENGTH_MAX> text{};
  jpeg->err->format_message(jpeg, text.data());
  return text.data();
}

/// libjpeg asks only that its error function does not return, and its frames hold nothing that needs cleaning
/// up.
struct JpegReader {
  explicit JpegReader(std::span<const unsigned char> bytes) {
    jpeg.err = jpeg_std_error(&errors);
    jpeg.client_data = this;
    errors.error_exit = [](j_common_ptr common) {
      fail("the JPEG is damaged or truncated: {}", message_of(common));
    };
    errors.emit_message = [](j_common_ptr common, int level) {
      if (level < 0) static_cast<JpegReader*>(common->client_data)->warn(common);
    };
    progress.progress_monitor = [](j_common_ptr common) {
      if (static_cast<JpegReader*>(common->client_data)->jpeg.input_scan_number > kMaxScans)
        fail<Unsupported>("the JPEG has over {} scans", kMaxScans);
    };
    jpeg_create_decompress(&jpeg);
    jpeg.progress = &progress;
    jpeg_mem_src(&jpeg, bytes.data(), bytes.size());
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg); }

  /// A file may lack its end marker. If pixels are missing too, a second warning follows.
  void warn(j_common_ptr common) {
    if (ended && errors.msg_code != JWRN_JPEG_EOF) refuse_truncated();
    ended |= errors.msg_code == JWRN_JPEG_EOF;
    if (warning.empty()) warning = message_of(common);
  }

  /// No warning tells of scans that are missing whole, nor of a short one in arithmetic coding.
  void check_scans() {
    if (!ended) return;
    const auto coarse = [](const auto& component) { return std::ranges::count(component, 0) < DCTSIZE2; };
    const bool missing = jpeg.progressive_mode != 0
                             ? std::any_of(jpeg.coef_bits, jpeg.coef_bits + jpeg.num_components, coarse)
                             : jpeg_has_multiple_scans(&jpeg) != 0;
    if (missing || jpeg.arith_code != 0) refuse_truncated();
  }

  [[noreturn]] static void refuse_truncated() {
    fail("the JPEG is truncated: it ends before its last pixel");
  }

  jpeg_decompress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{};
  bool ended = false;
  std::string warning;
};

std::vector<unsigned char> exif_block(const jpeg_decompress_struct& jpeg) {
  for (const jpeg_marker_struct* marker = jpeg.marker_list; marker != nullptr; marker = marker->next) {
    const std::span data(marker->data, marker->data_length);
    if (data.size() > kExifHeader.size() && std::equal(kExifHeader.begin(), kExifHeader.end(), data.begin()))
      return {data.begin() + kExifHeader.size(), data.end()};
  }
  return {};
}

}  // namespace

StoredPicture decode_jpeg(std::span<const unsigned char> bytes) {
  JpegReader reader(bytes);
  jpeg_decompress_struct& jpeg = reader.jpeg;
  jpeg_save_markers(&jpeg, kExifMarker, 0xffff);
  jpeg_read_header(&jpeg, TRUE);
  if (jpeg.out_color_space == JCS_CMYK) fail<Unsupported>("the JPEG is CMYK: save it as RGB");
  if (jpeg.data_precision != 8)
    fail<Unsupported>("the JPEG has {} bits a sample, but must have 8", jpeg.data_precision);
  jpeg_calc_output_dimensions(&jpeg);
  StoredPicture picture{
      allocate_picture(DType::uint8, jpeg.output_height, jpeg.output_width, jpeg.output_components,
                       jpeg.arith_code != 0 ? kMaxPicturePixels : kMaxJpegPixelsPerByte * bytes.size()),
      exif_block(jpeg)};
  const std::size_t row_bytes = picture.pixels.data.size() / jpeg.output_height;
  jpeg_start_decompress(&jpeg);
  while (jpeg.output_scanline < jpeg.output_height) {
    auto* row = reinterpret_cast<JSAMPROW>(&picture.pixels.data[jpeg.output_scanline * row_bytes]);
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
  reader.check_scans();
  picture.warning = std::move(reader.warning);
  return picture;
}

}  // namespace wgops::io
