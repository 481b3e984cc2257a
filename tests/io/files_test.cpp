#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <sstream>

#include "cases/fill.hpp"
#include "host_support.hpp"
#include "io/npy.hpp"

using namespace wgops;
using namespace wgops::io;
using namespace wgops::testing;
using namespace std::string_literals;

namespace {

std::string npy(const std::string& descr, const std::string& shape, const std::string& data, char version = 1,
                const std::string& fortran = "False") {
  const std::string header =
      "{'descr': " + descr + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + data;
}

HostTensor read_bytes(const std::string& bytes) {
  std::istringstream stream(bytes);
  return read_npy(stream);
}

/// Runs `body` in a child process, and returns its wait status.
template <class Body>
int in_child(const Body& body) {
  const pid_t child = ::fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    try {
      body();
    } catch (const InvalidArgument&) {
      ::_exit(2);
    }
    ::_exit(0);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  return status;
}

}  // namespace

TEST_CASE("Ordinary .npy files read right") {
  for (const char version : {'\1', '\2', '\3'})
    CHECK(values_of(read_bytes(npy("'<i2'", "(2,)", "\1\0\xff\xff"s, version))) == Values{1, -1});
  CHECK(values_of(read_bytes(npy("'>f4'", "()", "\x3f\xc0\0\0"s))) == Values{1.5});
  CHECK(values_of(read_bytes(npy("'<V2'", "(1L,)", "\xc0\x3f"))) == Values{1.5});
  CHECK(read_bytes(npy("'|b1'", "(3, 0)", "", 1, "True")).spec.shape == Shape{3, 0});
  const HostTensor fortran = read_bytes(npy("'>u2'", "(2, 3)", "\0\1\0\4\0\2\0\5\0\3\0\6"s, 1, "True"));
  CHECK(fortran.spec.shape == Shape{2, 3});
  CHECK(values_of(fortran) == Values{1, 2, 3, 4, 5, 6});
}

TEST_CASE("Every dtype survives a .npy file") {
  const TemporaryFolder folder;
  for (const DType dtype : all_dtypes()) {
    for (const Shape& shape : {Shape{}, Shape{5}, Shape{2, 0}, Shape(32, 1)}) {
      const HostTensor tensor = cases::make_tensor({dtype, shape}, cases::fill::Bits{});
      OutputFile file(folder / "x.npy");
      write_npy(file, tensor);
      file.commit();
      const HostTensor again = read_npy(folder / "x.npy");
      CHECK((again.spec == tensor.spec && again.data == tensor.data));
      CHECK((std::filesystem::file_size(folder / "x.npy") - tensor.data.size()) % 64 == 0);
    }
  }
}

TEST_CASE("Bad .npy files are refused by name") {
  const std::string whole = npy("'<f4'", "(2,)", "12345678");
  for (std::size_t length = 0; length < whole.size(); ++length)
    check_refused([&] { read_bytes(whole.substr(0, length)); }, {"truncated"});
  const TemporaryFolder folder;
  check_refused([&] { read_npy(folder.add("x.npy", npy("'<f4'", "(60000000000,)", "1234"))); },
                {"x.npy", "240000000000 bytes", "holds 4"});
  check_refused([&] { read_npy(folder / "gone.npy"); }, {"gone.npy", "No such file"});
  check_refused([&] { read_npy(folder.path()); }, {"folder"});
  check_refused([] { read_bytes("PK\3\4 and so on"); }, {".npz"});
  check_refused([] { read_bytes("1,2,3\n4,5,6\n"); }, {"not a .npy"});
  check_refused([] { read_bytes(npy("'<f4'", "(-1,)", "")); }, {"[-1]"});
  check_refused([] { read_bytes(npy("'<f4'", "(1 2)", "")); }, {"bad header"});
  check_refused<Unsupported>([] { read_bytes(npy("'<f4'", "(4294967296, 4294967296)", "")); },
                             {"4294967296", "limit"});
  check_refused<Unsupported>([] { read_bytes(npy("'|O'", "(1,)", "")); }, {"object array"});
  check_refused<Unsupported>([] { read_bytes(npy("[('a', '<f4')]", "(1,)", "")); }, {"structured array"});
  check_refused<Unsupported>([] { read_bytes(npy("'<c8'", "(1,)", "")); }, {"complex"});
  check_refused<Unsupported>([] { read_bytes(npy("'<f4'", "()", "", 4)); }, {"version 4"});
}

TEST_CASE("An output file appears only when it is committed") {
  const TemporaryFolder folder;
  const auto path = folder.add("out", "older");
  std::filesystem::permissions(path, std::filesystem::perms{0600});
  OutputFile(path).write("abandoned");
  CHECK(folder.entries() == 1);

  std::filesystem::create_symlink("out", folder / "link");
  std::array files{OutputFile(folder / "link"), OutputFile(folder / "second")};
  files[0].write("newer");
  CHECK(read_file(path) == "older");
  CHECK_FALSE(std::filesystem::exists(folder / "second"));
  OutputFile::commit_all(files);
  CHECK(read_file(path) == "newer");
  CHECK(std::filesystem::status(path).permissions() == std::filesystem::perms{0600});
  CHECK(folder.entries() == 3);

  check_refused([&] { write_file(folder / "gone/out", ""); }, {"gone/out", "No such file"});
  check_refused([&] { write_file(folder.path(), ""); }, {"directory"});
}

TEST_CASE("An older file survives an interrupt or a failed write, with no litter") {
  const TemporaryFolder folder;
  const auto path = folder.add("out", "older");
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    const int status = in_child([&] {
      std::signal(number, SIG_DFL);
      std::array files{OutputFile(path), OutputFile(folder / "second")};
      files[0].write("half");
      std::raise(number);
    });
    CHECK((WIFSIGNALED(status) && WTERMSIG(status) == number));
  }
  const int status = in_child([&] {
    const rlimit tiny{100, 100};
    std::signal(SIGXFSZ, SIG_IGN);
    ::setrlimit(RLIMIT_FSIZE, &tiny);
    write_file(path, std::string(1000, 'x'));
  });
  CHECK(WEXITSTATUS(status) == 2);
  CHECK(read_file(path) == "older");
  CHECK(folder.entries() == 1);
}
