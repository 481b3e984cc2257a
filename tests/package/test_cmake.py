import json
import re
import shutil

import pytest
from user import COMMIT, ENVIRONMENT, MODEL, NO_DRIVER, ROOT, search_paths, shell, snippets

BUILD = snippets("cpp-api.md", "sh")[1]
FIND_PACKAGE, FETCH_CONTENT = snippets("cpp-api.md", "cmake")
CLI_DEPENDENCIES = ["CLI11", "Catch2", "ONNX", "Protobuf", "PNG"]


@pytest.fixture(scope="module")
def unpacked(home, tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive") / "with space"
    folder.mkdir()
    archive = max(ROOT.glob("build/release/wgops-*.tar.gz"), key=lambda path: path.stat().st_mtime)
    shell(f"tar -xf '{archive}' --strip-components=1", folder)
    return folder


def write_app(folder, cmake_lists):
    pinned = cmake_lists.replace("/path/to/wgops GIT_TAG main", f"{ROOT} GIT_TAG {COMMIT}")
    (folder / "CMakeLists.txt").write_text(pinned)
    shutil.copy(ROOT / "examples/first_call.cpp", folder / "main.cpp")


def test_the_installed_package_serves_the_systems_compiler(home, driver, tmp_path):
    write_app(tmp_path, FIND_PACKAGE)
    shell(BUILD.replace("$HOME", str(home)), tmp_path)
    assert "transposed on" in shell("build/app", tmp_path, **driver)
    assert "mesa-vulkan-drivers" in shell("build/app", tmp_path, status=1, **NO_DRIVER)


def test_the_examples_run_against_the_archive(unpacked, driver, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "source")
    shell(f"cmake -S source -B . -DCMAKE_PREFIX_PATH='{unpacked}'; cmake --build .", tmp_path)
    for source in (ROOT / "examples").glob("*.cpp"):
        shell(f"./{source.stem}", tmp_path, **driver)


def test_the_archive_stands_alone(unpacked, driver):
    assert all(path.startswith("$ORIGIN") for path in search_paths(unpacked))
    for file in unpacked.glob("lib/cmake/wgops/*"):
        assert str(ROOT) not in file.read_text()
        assert str(ENVIRONMENT) not in file.read_text()
    assert (unpacked / "share/licenses/wgops/wgpu-native/LICENSE.MIT").is_file()
    assert "mesa-vulkan-drivers" in shell("bin/wgops devices", unpacked, status=3, **NO_DRIVER)
    assert " passed, 0 failed" in shell(f"bin/wgops test '{ROOT}/cases/test/tile.json'", unpacked, **driver)


def test_public_headers_include_only_the_standard_library_and_webgpu(unpacked):
    text = "".join(header.read_text() for header in unpacked.glob("include/wgops/**/*.hpp"))
    included = re.findall(r"#include (\S+)", text)
    assert {name for name in included if not re.fullmatch(r"<(\w+|wgops/.*)>", name)} == {"<webgpu.h>"}


def test_the_cpp_snippets_run(home, driver, tmp_path):
    for page in ("cpp-api", "embedding"):
        (tmp_path / f"{page}.inc").write_text("\n".join(snippets(f"{page}.md", "cpp")))
    # With the compiler that built the package, which needs no other C++ library.
    shell(
        f"cmake -S '{ROOT}/tests/package/snippets' -B . -DCMAKE_PREFIX_PATH='{home}/wgops'; cmake --build .",
        tmp_path,
        CXX=ENVIRONMENT / "bin/g++",
    )
    shutil.copy(MODEL, tmp_path)
    shell("./snippets", tmp_path, **driver)


def test_the_command_exports_a_plan_without_a_device(home):
    (command,) = snippets("embedding.md", "sh")
    exported = json.loads(shell(f"'{home}'/wgops/bin/{command}", ROOT, **NO_DRIVER))
    assert "@compute" in exported["results"][0]["plan"]["shaders"][0]


def test_fetch_content_needs_only_the_librarys_dependencies(driver, tmp_path):
    write_app(tmp_path, FETCH_CONTENT)
    hidden = " ".join(f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in CLI_DEPENDENCIES)
    shell(f"cmake -S . -B build -DCMAKE_PREFIX_PATH='{ENVIRONMENT}' {hidden}", tmp_path, CXXFLAGS="-Og")
    shell('cmake --build build -j "$(nproc)"', tmp_path)
    assert "transposed on" in shell("build/app", tmp_path, **driver)


@pytest.mark.parametrize("package", ["WgpuNative", "fmt", "nlohmann_json", "inja"])
def test_fetch_content_names_a_missing_dependency(package, tmp_path):
    write_app(tmp_path, FETCH_CONTENT)
    options = f"-DCMAKE_PREFIX_PATH='{ENVIRONMENT}' -DCMAKE_DISABLE_FIND_PACKAGE_{package}=ON"
    message = shell(f"cmake -S . -B build {options}", tmp_path, status=1).partition("wgops cannot find:")[2]
    assert f"conda-forge: {package.replace('WgpuNative', 'wgpu-native')}" in message
