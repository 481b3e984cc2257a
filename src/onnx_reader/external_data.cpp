#include "onnx_reader/external_data.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace wgops::io {
namespace {

namespace fs = std::filesystem;

/// A repository's files are links into `CACHE/REPOSITORY/blobs`. An entry there may be a further link, into
/// `CACHE/blobs/PREFIX`, which repositories share.
bool shares_blobs(const fs::path& file, const fs::path& model) {
  std::error_code error;
  const fs::path target = fs::read_symlink(model, error);
  if (error) return false;
  const fs::path blobs = fs::canonical((fs::absolute(model).parent_path() / target).parent_path(), error);
  if (error) return false;
  return file.parent_path() == blobs ||
         (blobs.filename() == "blobs" &&
          file.parent_path().parent_path() == blobs.parent_path().parent_path() / "blobs");
}

}  // namespace

fs::path find_external_data(const std::string& location, const fs::path& model) {
  std::error_code error;
  const fs::path root = fs::canonical(model.has_parent_path() ? model.parent_path() : ".", error);
  if (error) fail("{}: {}", model.parent_path().string(), error.message());
  const fs::path given(location);
  fs::path file = fs::weakly_canonical(root / given, error);
  if (error) fail("external data {:?}: {}", location, error.message());
  const bool within = std::ranges::mismatch(root, file).in1 == root.end();
  const bool climbs = std::ranges::count(given, fs::path("..")) > 0;
  if (given.is_absolute() || location.find('\0') != std::string::npos ||
      (!within && (climbs || !shares_blobs(file, model)))) {
    fail("external data {:?} points outside the model's folder", location);
  }
  // What is missing was resolved by name alone, which may hide a link behind it.
  if (fs::canonical(file, error) != file || !fs::is_regular_file(file, error))
    fail("external data {:?} is missing or is no plain file", location);
  return file;
}

}  // namespace wgops::io
