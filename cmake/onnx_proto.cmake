# The target wgops_onnx_proto: upb's tables for ONNX's messages, made from the schema in the `onnx` package.
function(wgops_onnx_proto protoc)
  cmake_path(GET protoc PARENT_PATH programs)
  file(GLOB packages "${programs}/../lib/python3*/site-packages/onnx")
  find_path(OnnxSchema_DIR onnx-ml.proto HINTS ${packages} PATH_SUFFIXES onnx NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  set(folder "${PROJECT_BINARY_DIR}/generated/onnx")
  file(MAKE_DIRECTORY "${folder}")
  # Now, and not in the build, so that the linter finds the headers too.
  if(NOT EXISTS "${folder}/onnx-ml.upb.h" OR "${protoc}" IS_NEWER_THAN "${folder}/onnx-ml.upb.h")
    execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND "${protoc}" "-I${OnnxSchema_DIR}" onnx-ml.proto
      "--plugin=${programs}/protoc-gen-upb" "--upb_out=${folder}"
      "--plugin=${programs}/protoc-gen-upb_minitable" "--upb_minitable_out=${folder}")
  endif()
  add_library(wgops_onnx_proto OBJECT "${folder}/onnx-ml.upb_minitable.c")
  # As C++, so that the build needs no second compiler.
  set_source_files_properties("${folder}/onnx-ml.upb_minitable.c" PROPERTIES LANGUAGE CXX)
  target_compile_options(wgops_onnx_proto PRIVATE -w -Wno-narrowing)
  set_target_properties(wgops_onnx_proto PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(wgops_onnx_proto SYSTEM PUBLIC "${folder}")
endfunction()
