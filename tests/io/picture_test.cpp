// clang-format off: libjpeg's header counts on the one before it.
#include <cstdio>
#include <jpeglib.h>
// clang-format on

#include <cstdlib>

#include "host_support.hpp"
#include "io/picture.hpp"

namespace wgops::testing {
namespace {

using namespace std::string_literals;

/// 16 rows of 24 grey pixels.
std::string encoded_jpeg(bool progressive = false) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct jpeg{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&jpeg);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &bytes, &size);
  jpeg.image_width = 24;
  jpeg.image_height = 16;
  jpeg.input_components = 1;
  jpeg.in_color_space = JCS_GRAYSCALE;
  jpeg_set_defaults(&jpeg);
  if (progressive) jpeg_simple_progression(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  std::vector<JSAMPLE> samples(jpeg.image_width);
  while (jpeg.next_scanline < jpeg.image_height) {
    for (std::size_t x = 0; x < samples.size(); ++x)
      samples[x] = static_cast<JSAMPLE>(x * x * (jpeg.next_scanline + 1));
    JSAMPROW row = samples.data();
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  const std::string file(bytes, bytes + size);
  std::free(bytes);
  return file;
}

std::string jpeg_segment(char marker, const std::string& data) {
  return "\xff"s + marker + '\0' + static_cast<char>(data.size() + 2) + data;
}

HostTensor decoded(const std::string& file, const io::OnWarning& on_warning = {}) {
  return io::decode_picture(std::vector<unsigned char>(file.begin(), file.end()), on_warning).value();
}

}  // namespace

TEST_CASE("A JPEG with a flaw that costs no pixel is read, with a warning") {
  for (const bool progressive : {false, true}) {
    const std::string whole = encoded_jpeg(progressive);
    const std::size_t tables = whole.find("\xff\xdb");
    for (const std::string& flawed :
         {whole.substr(0, tables) + "junk" + whole.substr(tables), whole.substr(0, whole.size() - 2)}) {
      std::string warning;
      CHECK(decoded(flawed, [&](const std::string& text) { warning = text; }).data == decoded(whole).data);
      CHECK_FALSE(warning.empty());
    }
    decoded(whole, [](const std::string& text) { FAIL_CHECK(text); });
  }
}

TEST_CASE("A JPEG that ends before its last pixel is refused, wherever it is cut") {
  for (const bool progressive : {false, true}) {
    const std::string whole = encoded_jpeg(progressive);
    for (std::size_t length = 3; length + 3 < whole.size(); ++length) {
      CAPTURE(progressive, length);
      check_refused([&] { decoded(whole.substr(0, length)); }, {"truncated"});
    }
  }
}

TEST_CASE("A JPEG's orientation counts wherever its Exif segment lies") {
  const std::string exif =
      jpeg_segment('\xe1', "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0"s);
  const std::string before = jpeg_segment('\xfe', "a comment") + jpeg_segment('\xe1', "another kind of APP1");
  const std::string whole = encoded_jpeg();
  const HostTensor stored = decoded(whole);
  for (const std::size_t place : {std::size_t{2}, whole.find("\xff\xc0"), whole.find("\xff\xda")}) {
    const HostTensor turned = decoded(std::string(whole).insert(place, before + exif));
    REQUIRE(turned.spec.shape == Shape{24, 16, 1});
    CHECK(turned.bits(5 * 16 + 15) == stored.bits(5));
  }
}

TEST_CASE("A picture of another format is refused by that format's name") {
  const TemporaryFolder folder;
  for (const auto& [format, start] : {std::pair{"WebP", "RIFF\x20\0\0\0WEBPVP8 "s},
                                      {"BMP", "BM\x46\0\0\0\0\0\0\0\x36\0"s},
                                      {"TIFF", "II*\0\x08\0\0\0"s},
                                      {"TIFF", "MM\0*\0\0\0\x08"s},
                                      {"GIF", "GIF89a"s}}) {
    check_refused<Unsupported>([&] { io::read_picture(folder.add("photo", start)); },
                               {"photo", format, "PNG", "JPEG"});
  }
  CHECK_FALSE(io::read_picture(folder.add("notes", "BM is no bitmap")));
}

}  // namespace wgops::testing
