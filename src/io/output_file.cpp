#include "io/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <random>
#include <system_error>
#include <utility>

#include "core/fail.hpp"
#include "io/signal_cleanup.hpp"

namespace wgops::io {

namespace fs = std::filesystem;

struct OutputFile::State {
  std::string name;    ///< as the user gave it
  fs::path target;     ///< behind any symbolic link, so that the link survives
  fs::path temporary;  ///< empty if there is nothing to rename
  std::optional<RemoveOnSignal> cleanup;
  int descriptor = -1;

  ~State() {
    if (descriptor >= 0) ::close(descriptor);
    if (!temporary.empty()) ::unlink(temporary.c_str());
  }

  void require(bool succeeded) const {
    if (!succeeded) fail("{}: cannot write: {}", name, std::generic_category().message(errno));
  }
};

OutputFile::OutputFile(const fs::path& path) : state_(std::make_unique<State>()) {
  State& file = *state_;
  file.name = path.string();
  if (path.empty()) fail("the name of an output file is empty");
  struct stat older{};
  const bool exists = ::stat(path.c_str(), &older) == 0;
  file.require(exists || errno == ENOENT);
  if (exists && !S_ISREG(older.st_mode)) {
    file.descriptor = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
    file.require(file.descriptor >= 0);
    return;
  }
  // A rename would replace a read-only file too.
  file.require(!exists || ::access(path.c_str(), W_OK) == 0);

  std::error_code unresolved;
  file.target = fs::weakly_canonical(path, unresolved);
  if (unresolved) file.target = path;
  const fs::path temporary =
      file.target.parent_path() / fmt::format(".wgops-{}-{:08x}.tmp", ::getpid(), std::random_device()());
  file.cleanup.emplace(temporary);
  file.descriptor = ::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  file.require(file.descriptor >= 0);
  file.temporary = temporary;
  // Some file systems have no modes, which is no reason to fail.
  if (exists) ::fchmod(file.descriptor, older.st_mode & 0777);
}

OutputFile::OutputFile(OutputFile&&) noexcept = default;
OutputFile& OutputFile::operator=(OutputFile&&) noexcept = default;
OutputFile::~OutputFile() = default;

void OutputFile::write(std::span<const std::byte> bytes) {
  constexpr std::size_t kMostAtOnce = std::size_t{1} << 30;
  while (!bytes.empty()) {
    const ssize_t written = ::write(state_->descriptor, bytes.data(), std::min(bytes.size(), kMostAtOnce));
    state_->require(written >= 0 || errno == EINTR);
    if (written > 0) bytes = bytes.subspan(written);
  }
}

void OutputFile::commit_all(std::span<OutputFile> files) {
  for (const OutputFile& output : files) {
    State& file = *output.state_;
    file.require(file.temporary.empty() || ::fsync(file.descriptor) == 0);
    file.require(::close(std::exchange(file.descriptor, -1)) == 0);
  }
  for (const OutputFile& output : files) {
    State& file = *output.state_;
    file.require(file.temporary.empty() || ::rename(file.temporary.c_str(), file.target.c_str()) == 0);
    file.temporary.clear();
    file.cleanup.reset();
  }
}

void write_file(const fs::path& path, std::string_view text) {
  OutputFile file(path);
  file.write(text);
  file.commit();
}

}  // namespace wgops::io
