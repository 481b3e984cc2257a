#include <png.h>

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "io/picture.hpp"

namespace wgops::io {
namespace {

/// Deflate shrinks data 1032 times at best, and a pixel is at least a bit.
constexpr std::uint64_t kMaxPngPixelsPerByte = 8 * std::uint64_t{1032};

// libpng asks only that its error function does not return, and its frames hold nothing that needs cleaning
// up.
[[noreturn]] void refuse_reading(png_structp /*png*/, png_const_charp message) {
  fail("the PNG is damaged or truncated: {}", message);
}
[[noreturn]] void refuse_writing(png_structp /*png*/, png_const_charp message) {
  fail("cannot write a PNG: {}", message);
}
void ignore_warning(png_structp /*png*/, png_const_charp /*message*/) {}

struct Codec {
  explicit Codec(bool for_reading)
      : reads(for_reading),
        png(reads ? png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, refuse_reading, ignore_warning)
                  : png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, refuse_writing, ignore_warning)),
        info(png_create_info_struct(png)) {}
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  ~Codec() { reads ? png_destroy_read_struct(&png, &info, nullptr) : png_destroy_write_struct(&png, &info); }

  bool reads;
  png_structp png;
  png_infop info;
};

/// Height, width and channels, if the shape is that of a picture.
std::optional<Shape> picture_shape(Shape shape) {
  while (shape.size() > 3 && shape[0] == 1) shape.erase(shape.begin());
  if (shape.size() == 3 && shape[0] == 1 && shape[2] > 4) shape.erase(shape.begin());
  if (shape.size() == 2) shape.push_back(1);
  return shape.size() == 3 && shape[2] <= 4 && std::ranges::count(shape, 0) == 0 ? std::optional(shape)
                                                                                 : std::nullopt;
}

}  // namespace

StoredPicture decode_png(std::span<const unsigned char> bytes) {
  const Codec codec(true);
  const std::uint64_t file_bytes = bytes.size();
  png_set_read_fn(codec.png, &bytes, [](png_structp png, png_bytep into, std::size_t count) {
    auto& rest = *static_cast<std::span<const unsigned char>*>(png_get_io_ptr(png));
    if (count > rest.size()) png_error(png, "it ends early");
    std::copy_n(rest.begin(), count, into);
    rest = rest.subspan(count);
  });
  png_read_info(codec.png, codec.info);
  png_set_expand(codec.png);
  png_set_swap(codec.png);
  const int passes = png_set_interlace_handling(codec.png);
  png_read_update_info(codec.png, codec.info);
  const std::int64_t height = png_get_image_height(codec.png, codec.info);
  StoredPicture picture{
      allocate_picture(png_get_bit_depth(codec.png, codec.info) == 16 ? DType::uint16 : DType::uint8, height,
                       png_get_image_width(codec.png, codec.info), png_get_channels(codec.png, codec.info),
                       kMaxPngPixelsPerByte * file_bytes)};
  const std::size_t row_bytes = picture.pixels.data.size() / height;
  for (std::int64_t row = 0; row < passes * height; ++row)
    png_read_row(codec.png, reinterpret_cast<png_bytep>(&picture.pixels.data[row % height * row_bytes]),
                 nullptr);
  png_read_end(codec.png, codec.info);
  png_uint_32 length = 0;
  png_bytep exif = nullptr;
  if (png_get_eXIf_1(codec.png, codec.info, &length, &exif) != 0) picture.exif.assign(exif, exif + length);
  return picture;
}

void check_picture(const TensorSpec& spec) {
  if ((spec.dtype != DType::uint8 && spec.dtype != DType::uint16) || !picture_shape(spec.shape) ||
      spec.elements() > 4 * kMaxPicturePixels)
    fail("the result is {}, but a PNG holds uint8 or uint16 of (H, W) or (H, W, C), with C up to 4",
         to_string(spec));
}

void write_png(OutputFile& file, const HostTensor& tensor) {
  constexpr std::array kColours{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                PNG_COLOR_TYPE_RGB_ALPHA};
  check_picture(tensor.spec);
  const Shape shape = picture_shape(tensor.spec.shape).value();
  const Codec codec(false);
  const auto write = [](png_structp png, png_bytep bytes, std::size_t count) {
    static_cast<OutputFile*>(png_get_io_ptr(png))->write(std::as_bytes(std::span(bytes, count)));
  };
  png_set_write_fn(codec.png, &file, write, [](png_structp) {});
  png_set_IHDR(codec.png, codec.info, shape[1], shape[0], tensor.spec.dtype == DType::uint8 ? 8 : 16,
               kColours.at(shape[2] - 1), PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
               PNG_FILTER_TYPE_DEFAULT);
  png_write_info(codec.png, codec.info);
  png_set_swap(codec.png);
  const std::size_t row_bytes = tensor.data.size() / shape[0];
  for (std::int64_t row = 0; row < shape[0]; ++row)
    png_write_row(codec.png, reinterpret_cast<png_const_bytep>(&tensor.data[row * row_bytes]));
  png_write_end(codec.png, nullptr);
}

}  // namespace wgops::io
