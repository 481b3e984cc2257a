cmake_minimum_required(VERSION 3.25)
if(SKBUILD AND CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  include(cmake/pinned_environment.cmake)
endif()
project(wgops VERSION 0.1.0 DESCRIPTION "WebGPU kernels for ONNX operators" LANGUAGES CXX)

option(WGOPS_WERROR "Treat warnings as errors" OFF)
option(WGOPS_BUILD_CLI "Build the wgops command" ${PROJECT_IS_TOP_LEVEL})
option(WGOPS_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WGOPS_LIBFUZZER "Link the fuzz targets to libFuzzer" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")

include(cmake/dependencies.cmake)
include(cmake/sources.cmake)

# What every source of the project is compiled with, and no consumer sees.
add_library(wgops_internal INTERFACE)
target_include_directories(wgops_internal INTERFACE src)
target_link_libraries(wgops_internal INTERFACE wgops_fmt nlohmann_json::nlohmann_json)
target_compile_options(wgops_internal INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${WGOPS_WERROR}>:-Werror>)

# OWNER precompiles the common headers and those that follow. Any other TARGET has its flags, and reuses them.
function(wgops_precompile target owner)
  if(target STREQUAL owner)
    target_precompile_headers(${target} PRIVATE
      <algorithm> <array> <cmath> <filesystem> <functional> <map> <memory> <mutex> <numeric> <optional> <span>
      <string> <variant> <vector> <fmt/format.h> <fmt/ranges.h> ${ARGN})
  elseif(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM ${owner})
  endif()
endfunction()

# For code that is not hot, since the first build is part of the first use.
set(wgops_light_optimisation "")
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-O[23]")
  set(wgops_light_optimisation $<$<CONFIG:Release>:-O1>)
endif()

# A library for the command line and the tests.
function(wgops_support_library target)
  add_library(${target} STATIC)
  wgops_sources(${target} ${ARGN})
  wgops_precompile(${target} wgops_cases)
  target_compile_options(${target} PRIVATE ${wgops_light_optimisation})
endfunction()

add_library(wgops STATIC generated/shaders.inc)
add_library(wgops::wgops ALIAS wgops)
wgops_sources(wgops src/core src/kernels src/fusion src/ops src/graph src/passes src/runtime src/generation)
target_compile_features(wgops PUBLIC cxx_std_20)
target_include_directories(wgops PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                           PRIVATE "${PROJECT_BINARY_DIR}/generated")
target_link_libraries(wgops PUBLIC WgpuNative::WgpuNative PRIVATE $<BUILD_INTERFACE:pantor::inja>)
# Shaders compile on several threads.
target_link_options(wgops INTERFACE -pthread)
wgops_precompile(wgops wgops)
set_source_files_properties(src/core/fmt.cpp src/core/json.cpp src/core/graph_json.cpp src/kernels/plan_json.cpp
  src/kernels/render.cpp src/runtime/tuning.cpp PROPERTIES COMPILE_OPTIONS "${wgops_light_optimisation}" SKIP_PRECOMPILE_HEADERS ON)

if(WGOPS_BUILD_CLI OR WGOPS_BUILD_TESTS)
  wgops_support_library(wgops_cases src/cases src/reference)
  target_link_libraries(wgops_cases PUBLIC wgops)

  find_program(Protoc_EXECUTABLE protoc REQUIRED)
  find_path(Upb_INCLUDE_DIR upb/mem/arena.hpp REQUIRED)
  find_library(Upb_LIBRARY libupb.a REQUIRED)
  find_library(Utf8Range_LIBRARY utf8_range REQUIRED)
  include(cmake/onnx_proto.cmake)
  wgops_onnx_proto("${Protoc_EXECUTABLE}")
  target_include_directories(wgops_onnx_proto SYSTEM PUBLIC "${Upb_INCLUDE_DIR}")
  wgops_support_library(wgops_onnx src/onnx_reader)
  add_library(wgops::onnx ALIAS wgops_onnx)
  set_target_properties(wgops_onnx PROPERTIES EXPORT_NAME onnx)
  target_link_libraries(wgops_onnx PUBLIC wgops PRIVATE $<BUILD_INTERFACE:wgops_onnx_proto>
                        "$<BUILD_INTERFACE:${Upb_LIBRARY}>" "$<BUILD_INTERFACE:${Utf8Range_LIBRARY}>")

  find_package(PNG REQUIRED)
  find_package(libjpeg-turbo 3 CONFIG REQUIRED)
  find_library(Exif_LIBRARY exif REQUIRED)
  wgops_support_library(wgops_io src/io)
  target_link_libraries(wgops_io PUBLIC wgops_cases wgops_onnx
                        PRIVATE PNG::PNG libjpeg-turbo::jpeg "${Exif_LIBRARY}")

  find_package(Threads REQUIRED)
  wgops_support_library(wgops_harness src/harness)
  target_link_libraries(wgops_harness PUBLIC wgops_cases wgops_onnx Threads::Threads)
endif()

if(WGOPS_BUILD_CLI)
  find_package(CLI11 REQUIRED)
  add_executable(wgops_cli)
  wgops_sources(wgops_cli cli)
  set_target_properties(wgops_cli PROPERTIES OUTPUT_NAME wgops)
  target_compile_definitions(wgops_cli PRIVATE WGOPS_VERSION="${PROJECT_VERSION}")
  target_link_libraries(wgops_cli PRIVATE wgops_harness wgops_io CLI11::CLI11)
  # The front end does no heavy work, and optimising it would only lengthen the first build.
  target_compile_options(wgops_cli PRIVATE -O0)
endif()

if(WGOPS_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  add_test(NAME "folders: each includes only what the architecture allows"
           COMMAND Python3::Interpreter "${PROJECT_SOURCE_DIR}/tests/check_includes.py")
  add_test(NAME "shaders: each clears its atomics"
           COMMAND Python3::Interpreter "${PROJECT_SOURCE_DIR}/tests/check_shaders.py")
endif()

if(PROJECT_IS_TOP_LEVEL)
  if(SKBUILD)
    add_subdirectory(python)
  else()
    add_subdirectory(examples EXCLUDE_FROM_ALL)
  endif()
  include(cmake/install.cmake)
endif()
