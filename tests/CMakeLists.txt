find_package(Catch2 3 REQUIRED)
include(Catch)

# On small tensors nearly all of lavapipe's time is compiling, which these properties halve.
# The packages' tests of whole models run without them.
set(quick_compiling ENVIRONMENT GALLIVM_PERF=nopt ENVIRONMENT_MODIFICATION LP_NATIVE_VECTOR_WIDTH=set:128)

# A test program from the sources in FOLDER, linked to the libraries that follow.
function(wgops_tests folder)
  add_executable(${folder}_tests)
  wgops_sources(${folder}_tests ${folder})
  target_include_directories(${folder}_tests PRIVATE .)
  target_link_libraries(${folder}_tests PRIVATE Catch2::Catch2WithMain ${ARGN})
  # Tests spend their time in the library, and optimising them would double the first build.
  target_compile_options(${folder}_tests PRIVATE -O0)
  wgops_precompile(${folder}_tests planning_tests <fstream> <catch2/catch_test_macros.hpp>)
  catch_discover_tests(${folder}_tests TEST_PREFIX "${folder}: " DISCOVERY_MODE PRE_TEST PROPERTIES ${quick_compiling})
endfunction()

wgops_tests(planning wgops)
wgops_tests(passes wgops_harness)
wgops_tests(kernels wgops_harness)

wgops_tests(reference wgops_cases)
wgops_tests(cases wgops_cases)
target_compile_definitions(cases_tests PRIVATE "WGOPS_CASES_DIR=\"${PROJECT_SOURCE_DIR}/cases\"")

find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(OnnxNodeTests REQUIRED)
wgops_tests(io wgops_io wgops_harness ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
target_compile_definitions(io_tests PRIVATE "WGOPS_ONNX_NODE_TESTS=\"${OnnxNodeTests_DIR}\"")
if(TARGET wgops_cli)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  add_test(NAME "onnx: the node tests pass on the device, but for the known differences"
    COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/onnx_node_tests.py" $<TARGET_FILE:wgops_cli>)
  set_tests_properties("onnx: the node tests pass on the device, but for the known differences"
    PROPERTIES ${quick_compiling})
endif()

wgops_tests(runtime wgops Threads::Threads)
wgops_tests(harness wgops_harness)
target_compile_definitions(harness_tests PRIVATE "WGOPS_CASES_DIR=\"${PROJECT_SOURCE_DIR}/cases\"")

if(WGOPS_BUILD_CLI)
  wgops_tests(cli wgops_io wgops_onnx)
  add_dependencies(cli_tests wgops_cli)
  target_compile_definitions(cli_tests PRIVATE "WGOPS_COMMAND=\"$<TARGET_FILE:wgops_cli>\""
                                               "WGOPS_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\""
                                               "WGOPS_ONNX_NODE_TESTS=\"${OnnxNodeTests_DIR}\"")

  # `wgops test` of PATH under cases/, with the flags that follow.
  function(wgops_case_run name path)
    add_test(NAME "${name}" COMMAND wgops_cli test "${PROJECT_SOURCE_DIR}/cases/${path}" ${ARGN})
    set_tests_properties("${name}" PROPERTIES ${quick_compiling})
  endfunction()
  set(WGOPS_TINY_BINDING 1024 CACHE STRING "A binding limit for the tests; a smaller one takes longer")
  wgops_case_run("case files: prepared" test)
  wgops_case_run("case files: within WebGPU's default limits" test --default-limits --unprepared)
  wgops_case_run("case files: within a tiny binding limit" test --max-binding ${WGOPS_TINY_BINDING} --unprepared)
  wgops_case_run("case files: on unpadded views at an offset" test --offset 4 --unprepared)
  wgops_case_run("onnx: chains as PyTorch exports them agree with ONNX Runtime" models)
  # These force their variants, which a tiny binding would rule out.
  wgops_case_run("case files: every variant" variants)
  wgops_case_run("case files: rearranging, in several bindings"
                 variants/rearranging.json --max-binding 65536 --offset 4 --unprepared)
endif()

add_executable(operator_reference ../tools/operator_reference.cpp)
target_link_libraries(operator_reference PRIVATE wgops wgops_internal)
target_compile_options(operator_reference PRIVATE -O0)
add_test(NAME "docs: operators.md is current (its first line says how to renew it)"
  COMMAND sh -c [["$0" | diff "$1" -]] $<TARGET_FILE:operator_reference> "${PROJECT_SOURCE_DIR}/docs/operators.md")

add_executable(bench_generator ../tools/bench_generator.cpp)
target_link_libraries(bench_generator PRIVATE wgops wgops_onnx)

add_subdirectory(fuzz)
