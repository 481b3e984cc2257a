import pytest
from user import ENVIRONMENT


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    """Variables that lend the environment's lavapipe as the system's driver, and only what that needs."""
    libraries = tmp_path_factory.mktemp("driver")
    for name in ("libvulkan.so.1", "libstdc++.so.6"):
        (libraries / name).symlink_to(ENVIRONMENT / "lib" / name)
    manifest = next(ENVIRONMENT.glob("share/vulkan/icd.d/lvp_icd.*.json"))
    return {"LD_LIBRARY_PATH": libraries, "VK_ADD_DRIVER_FILES": manifest}
