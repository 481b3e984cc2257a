# wgpu-native ships no CMake package. Defines WgpuNative::WgpuNative.
find_path(WgpuNative_INCLUDE_DIR webgpu.h PATH_SUFFIXES webgpu)
find_library(WgpuNative_LIBRARY wgpu_native)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(WgpuNative
  REQUIRED_VARS WgpuNative_LIBRARY WgpuNative_INCLUDE_DIR
  REASON_FAILURE_MESSAGE "Install wgpu-native 27 and its webgpu.h (conda-forge: wgpu-native, webgpu-headers).")

if(WgpuNative_FOUND AND NOT TARGET WgpuNative::WgpuNative)
  add_library(WgpuNative::WgpuNative SHARED IMPORTED)
  set_target_properties(WgpuNative::WgpuNative PROPERTIES
    IMPORTED_LOCATION "${WgpuNative_LIBRARY}"
    IMPORTED_NO_SONAME ON  # or programs would name it by its absolute path
    INTERFACE_INCLUDE_DIRECTORIES "${WgpuNative_INCLUDE_DIR}")
endif()
