# Runs ONNX's node tests for our operators on the device. WGOPS is the command, and NODE_TESTS their folder.

# With align_corners and a length that the scale leaves fractional, these two expect coordinates divided by
# in * scale - 1. ONNX's text, ONNX Runtime and PyTorch divide by the whole output length - 1, and so do we.
set(known_differences
  test_resize_downsample_scales_cubic_align_corners
  test_resize_downsample_scales_linear_align_corners)

function(expect status summary)
  execute_process(COMMAND "${WGOPS}" test ${ARGN} WORKING_DIRECTORY "${NODE_TESTS}"
                  RESULT_VARIABLE result OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT result STREQUAL status OR NOT output MATCHES "(^|\n)${summary}\n")
    message(FATAL_ERROR "Expected status ${status} and '${summary}', but got status ${result}:\n${output}")
  endif()
endfunction()

file(GLOB tests RELATIVE "${NODE_TESTS}" "${NODE_TESTS}/test_*")
list(FILTER tests INCLUDE REGEX "^test_(resize|tile|transpose|where)")
list(REMOVE_ITEM tests ${known_differences})
list(LENGTH tests count)
if(count LESS 48)
  message(FATAL_ERROR "Found only ${count} node tests in ${NODE_TESTS}")
endif()

expect(0 "${count} passed, 0 failed" ${tests})
expect(1 "0 passed, 2 failed" ${known_differences})
