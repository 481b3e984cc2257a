find_package(Catch2 3 REQUIRED)
include(Catch)

# A test program from the sources in FOLDER, linked to the libraries that follow.
function(wgops_tests folder)
  add_executable(${folder}_tests)
  wgops_sources(${folder}_tests ${folder})
  target_include_directories(${folder}_tests PRIVATE .)
  target_link_libraries(${folder}_tests PRIVATE Catch2::Catch2WithMain ${ARGN})
  # Tests spend their time in the library, and optimising them would double the first build.
  target_compile_options(${folder}_tests PRIVATE -O0)
  catch_discover_tests(${folder}_tests TEST_PREFIX "${folder}: " DISCOVERY_MODE PRE_TEST)
endfunction()

wgops_tests(planning wgops)
wgops_tests(kernels wgops_cases)

wgops_tests(reference wgops_cases)
wgops_tests(cases wgops_cases)
target_compile_definitions(cases_tests PRIVATE "WGOPS_CASES_DIR=\"${PROJECT_SOURCE_DIR}/cases\"")

find_package(OnnxNodeTests REQUIRED)
wgops_tests(io wgops_io ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
target_compile_definitions(io_tests PRIVATE "WGOPS_ONNX_NODE_TESTS=\"${OnnxNodeTests_DIR}\"")
if(TARGET wgops_cli)
  add_test(NAME "onnx: the node tests pass on the device, but for the two known differences"
    COMMAND "${CMAKE_COMMAND}" "-DWGOPS=$<TARGET_FILE:wgops_cli>" "-DNODE_TESTS=${OnnxNodeTests_DIR}"
            -P "${CMAKE_CURRENT_SOURCE_DIR}/onnx_node_tests.cmake")
endif()

add_subdirectory(fuzz)
