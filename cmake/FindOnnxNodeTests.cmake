# Sets OnnxNodeTests_DIR to the node tests that the installed `onnx` Python package ships.
if(NOT OnnxNodeTests_DIR)
  find_package(Python3 QUIET COMPONENTS Interpreter)
  execute_process(
    COMMAND "${Python3_EXECUTABLE}" -c
            "import importlib.util; print(importlib.util.find_spec('onnx').submodule_search_locations[0])"
    OUTPUT_VARIABLE onnx_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_path(OnnxNodeTests_DIR test_tile/model.onnx PATHS "${onnx_package}/backend/test/data/node" NO_DEFAULT_PATH)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(OnnxNodeTests REQUIRED_VARS OnnxNodeTests_DIR
  REASON_FAILURE_MESSAGE "Install the Python package onnx, or set OnnxNodeTests_DIR.")
