# What the library itself needs. A parent project may define any of these targets first.

set(missing "")
macro(wgops_dependency package target description)
  if(NOT TARGET ${target})
    find_package(${package} ${ARGN} QUIET)
  endif()
  if(NOT TARGET ${target})
    string(APPEND missing "  ${description}\n")
  endif()
endmacro()

wgops_dependency(WgpuNative WgpuNative::WgpuNative
                 "wgpu-native 27 and its webgpu.h (conda-forge: wgpu-native, webgpu-headers)")
wgops_dependency(fmt fmt::fmt "fmt 12 (conda-forge: fmt)" 12)
wgops_dependency(nlohmann_json nlohmann_json::nlohmann_json "nlohmann_json 3 (conda-forge: nlohmann_json)" 3)
if(TARGET nlohmann_json::nlohmann_json)  # inja's package file fails without it
  wgops_dependency(inja pantor::inja "inja 3.5 (conda-forge: inja)")
else()
  string(APPEND missing "  inja 3.5 (conda-forge: inja), which needs nlohmann_json\n")
endif()
if(missing)
  message(FATAL_ERROR "wgops cannot find:\n${missing}"
                      "Install them and add their prefix to CMAKE_PREFIX_PATH. "
                      "${PROJECT_SOURCE_DIR}/environment.yml has the tested versions.")
endif()

# fmt's headers alone. src/core/fmt.cpp compiles the rest under a private name, so that an installed wgops needs
# no fmt and cannot clash with the consumer's.
add_library(wgops_fmt INTERFACE)
target_include_directories(wgops_fmt SYSTEM INTERFACE "$<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>")
target_compile_definitions(wgops_fmt INTERFACE
  "FMT_BEGIN_NAMESPACE=namespace fmt::inline for_wgops {" "FMT_END_NAMESPACE=}")
