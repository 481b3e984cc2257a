# What the native build and the web build share. Each defines the target wgops_internal.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH wgops_root)

# Gives TARGET the sources in the given folders. A folder's sources compile as one, which halves the first build.
function(wgops_sources target)
  list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  target_sources(${target} PRIVATE ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${wgops_root}" OUTPUT_VARIABLE group)
    string(MAKE_C_IDENTIFIER "${group}" group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
  endforeach()
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:wgops_internal>)
endfunction()

file(GLOB_RECURSE shaders CONFIGURE_DEPENDS "${wgops_root}/src/kernels/*.wgsl")
add_custom_command(OUTPUT generated/shaders.inc
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${wgops_root}/src/kernels" -DOUTPUT=generated/shaders.inc
          -P "${wgops_root}/cmake/embed_shaders.cmake"
  DEPENDS ${shaders} "${wgops_root}/cmake/embed_shaders.cmake"
  COMMENT "Embedding the shaders"
  VERBATIM)
