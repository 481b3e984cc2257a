import shutil

from user import COMMIT, ENVIRONMENT, MODEL, NO_DRIVER, ROOT, search_paths, shell, snippets

FIRST_CALL = "venv/bin/python -c 'import numpy, wgops; print(numpy.asarray(wgops.tile([1, 2], 2)))'"


def test_an_install_from_git_runs_an_operator(from_git, driver):
    assert "[1 2 1 2]" in shell(FIRST_CALL, from_git, **driver)


def test_the_wheel_passes_the_python_tests(from_wheel, driver):
    # As for ./check: these halve lavapipe's compiling.
    quickly = {"GALLIVM_PERF": "nopt", "LP_NATIVE_VECTOR_WIDTH": 128}
    shell(f"venv/bin/pytest -q -p no:cacheprovider '{ROOT}/python/tests'", from_wheel, **driver, **quickly)


def test_the_python_snippets_run(from_wheel, driver):
    (from_wheel / "snippets.py").write_text("\n".join(snippets("python.md", "python")))
    shutil.copy(MODEL, from_wheel)
    shell("venv/bin/python -W error snippets.py", from_wheel, **driver)


def test_the_wheel_carries_the_command(from_wheel, driver):
    assert " passed, 0 failed" in shell(
        f"venv/bin/wgops test '{ROOT}/cases/test/tile.json'", from_wheel, **driver
    )
    version = shell("venv/bin/wgops --version", from_wheel).split()[-1]
    assert list(from_wheel.glob(f"venv/lib/*/site-packages/wgops-{version}.dist-info"))


def test_the_wheel_stands_alone(from_wheel):
    (package,) = from_wheel.glob("venv/lib/*/site-packages/wgops")
    assert all(path.startswith("$ORIGIN") for path in search_paths(package))
    for name in ("py.typed", "_core.pyi", "share/licenses/wgops/wgpu-native/LICENSE.MIT"):
        assert (package / name).is_file()


def test_with_no_driver_the_error_names_the_package(from_wheel):
    last_line = shell(FIRST_CALL, from_wheel, status=1, **NO_DRIVER).splitlines()[-1]
    assert last_line.startswith("wgops.DeviceError: ")
    assert "mesa-vulkan-drivers" in last_line
    assert "mesa-vulkan-drivers" in shell("venv/bin/wgops devices", from_wheel, status=3, **NO_DRIVER)


def test_the_build_says_when_it_cannot_make_its_environment(tmp_path):
    shell(f"git clone -q '{ROOT}' source; git -C source checkout -q {COMMIT}", tmp_path)
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("bash", "cmp", "dirname", "flock", "mkdir"):
        (tools / name).symlink_to(shutil.which(name))
    output = shell(
        f"'{ENVIRONMENT}/bin/cmake' -S source -B build -DSKBUILD=2", tmp_path, status=1, PATH=tools
    )
    assert "environment.yml" in output
    assert "needs micromamba" in output
