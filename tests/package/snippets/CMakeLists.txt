cmake_minimum_required(VERSION 3.25)
project(snippets LANGUAGES CXX)

find_package(wgops REQUIRED)

# test_cmake.py writes each page's snippets to the build folder.
add_executable(snippets snippets.cpp)
target_include_directories(snippets PRIVATE "${PROJECT_BINARY_DIR}")
target_compile_options(snippets PRIVATE -Wall -Werror)
target_link_libraries(snippets PRIVATE wgops::wgops wgops::onnx)
