import pytest
from user import COMMIT, ENVIRONMENT, ROOT, shell, snippets

# With a commit and a name in the URL, pip reuses the wheel that it built, so both commands share one build.
INSTALL, WHEEL = (
    "venv/bin/" + command.replace("/path/to/wgops", f"{ROOT}@{COMMIT}#egg=wgops")
    for command in snippets("python.md", "sh")
)
REQUIREMENTS = ROOT / "tests/package/requirements.txt"


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    """Variables that lend the environment's lavapipe as the system's driver, and only what that needs."""
    libraries = tmp_path_factory.mktemp("driver")
    for name in ("libvulkan.so.1", "libstdc++.so.6"):
        (libraries / name).symlink_to(ENVIRONMENT / "lib" / name)
    manifest = next(ENVIRONMENT.glob("share/vulkan/icd.d/lvp_icd.*.json"))
    return {"LD_LIBRARY_PATH": libraries, "VK_ADD_DRIVER_FILES": manifest}


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """Holds the installation in wgops/. The archive is made too."""
    folder = tmp_path_factory.mktemp("home")
    script = (
        snippets("cpp-api.md", "sh")[0].replace(".env/", f"'{ENVIRONMENT}'/").replace("$HOME", str(folder))
    )
    assert "No licence text" not in shell(script, ROOT, WGOPS_ENV=ENVIRONMENT)
    return folder


@pytest.fixture(scope="session")
def from_git(tmp_path_factory):
    """pip builds in a clone, with an environment of its own, and removes both."""
    folder = tmp_path_factory.mktemp("git")
    script = f"python3 -m venv venv\n{INSTALL}\n{WHEEL}"
    # The quickest level to compile, even beside -O0. The checkout's own tests run optimised code.
    shell(script, folder, PIP_CACHE_DIR=folder / "cache", SKBUILD_CMAKE_DEFINE="CMAKE_CXX_FLAGS_RELEASE=-Og")
    return folder


@pytest.fixture(scope="session")
def from_wheel(from_git, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    shell(f"python3 -m venv venv; venv/bin/pip install -r '{REQUIREMENTS}' '{from_git}'/dist/*.whl", folder)
    return folder
