# The WebAssembly modules, for Emscripten: runtime.wasm goes in the package, and cases.wasm only in the page.
cmake_minimum_required(VERSION 3.25)
project(wgops_web LANGUAGES C CXX)

set(WGOPS_ENV "" CACHE PATH "The environment with the headers of fmt, inja, nlohmann_json and WebGPU, and protoc")
set(WGOPS_PROTOBUF "" CACHE PATH "protobuf's source package for Python, which holds upb")
option(WGOPS_WERROR "Treat warnings as errors" OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXECUTABLE_SUFFIX .wasm)
include(../../cmake/sources.cmake)
set(src "${wgops_root}/src")

add_library(wgops_internal INTERFACE)
target_include_directories(wgops_internal INTERFACE "${wgops_root}/include" "${src}" "${PROJECT_BINARY_DIR}/generated")
target_compile_options(wgops_internal INTERFACE -Oz -fwasm-exceptions "-idirafter${WGOPS_ENV}/include"
  -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${WGOPS_WERROR}>:-Werror>)
# No sanitizer runs here, and an index past the end would otherwise read on in silence.
target_compile_definitions(wgops_internal INTERFACE _LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_FAST)
target_link_options(wgops_internal INTERFACE -Oz -fwasm-exceptions -Wno-version-check --no-entry -sSTANDALONE_WASM
  -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=2GB -sSTACK_SIZE=1MB)

add_library(planning STATIC generated/shaders.inc)
wgops_sources(planning ${src}/core ${src}/kernels ${src}/fusion ${src}/ops ${src}/graph ${src}/passes)
# Most of the time to compile a folder would go to these headers.
target_precompile_headers(planning PRIVATE ${src}/core/fail.hpp ${src}/graph/network.hpp ${src}/ops/common.hpp)

add_library(bridge OBJECT bridge.cpp)
target_link_libraries(bridge PUBLIC wgops_internal planning)

file(GLOB_RECURSE upb_sources "${WGOPS_PROTOBUF}/upb/*.c" "${WGOPS_PROTOBUF}/utf8_range/*.c")
list(FILTER upb_sources EXCLUDE REGEX "/(lex|mini_descriptor|reflection|text|util)/")
add_library(upb STATIC ${upb_sources})
target_include_directories(upb SYSTEM PUBLIC "${WGOPS_PROTOBUF}" PRIVATE "${WGOPS_PROTOBUF}/utf8_range")
target_compile_options(upb PRIVATE -Oz -DNDEBUG -fwasm-exceptions)
include(../../cmake/onnx_proto.cmake)
wgops_onnx_proto("${WGOPS_ENV}/bin/protoc")
target_link_libraries(wgops_onnx_proto PUBLIC upb PRIVATE wgops_internal)

add_executable(runtime calls.cpp commands.cpp models.cpp operators.cpp requests.cpp sources.cpp webgpu.cpp)
wgops_sources(runtime ${src}/runtime ${src}/generation ${src}/onnx_reader)
# webgpu.cpp stands in for what the package needs of these.
foreach(native abort_guard adapter hooks native readback tuning)
  set_source_files_properties(${src}/runtime/${native}.cpp PROPERTIES HEADER_FILE_ONLY ON)
endforeach()
target_link_libraries(runtime PRIVATE bridge wgops_onnx_proto)

add_executable(cases cases.cpp ${src}/harness/sample.cpp)
wgops_sources(cases ${src}/cases ${src}/reference)
target_link_libraries(cases PRIVATE bridge)

foreach(target bridge runtime cases)
  target_precompile_headers(${target} REUSE_FROM planning)
endforeach()

# The licences of what the modules carry, which build.js puts in the package.
set(dependency_prefix "${WGOPS_ENV}")
include(../../cmake/install_licenses.cmake)
wgops_install_licenses(fmt inja libonnx libprotobuf nlohmann_json)
foreach(text LICENSE system/lib/libc/musl/COPYRIGHT system/lib/libcxx/LICENSE.TXT)
  file(COPY "${EMSCRIPTEN_ROOT_PATH}/${text}" DESTINATION "${PROJECT_BINARY_DIR}/licenses/emscripten")
endforeach()
