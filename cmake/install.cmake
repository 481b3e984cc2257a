# The installed package. Its libraries go to folders of their own, where they shadow none of the consumer's:
#   lib/wgops/webgpu   wgpu-native
#   lib/wgops/stdlib   the C++ library of the build's environment, for systems whose own is older
#   lib/wgops/cli      what else the command and wgops::onnx need
include(CMakePackageConfigHelpers)
include(cmake/install_licenses.cmake)

cmake_path(GET WgpuNative_INCLUDE_DIR PARENT_PATH dependency_prefix)

file(REAL_PATH "${WgpuNative_LIBRARY}" wgpu_native)
install(FILES "${wgpu_native}" DESTINATION lib/wgops/webgpu RENAME libwgpu_native.so)
install(FILES LICENSE DESTINATION share/licenses/wgops)
wgops_install_licenses(wgpu-native fmt inja nlohmann_json)

if(EXISTS "${dependency_prefix}/lib/libstdc++.so.6")
  file(REAL_PATH "${dependency_prefix}/lib/libstdc++.so.6" stdlib)
  install(FILES "${stdlib}" DESTINATION lib/wgops/stdlib RENAME libstdc++.so.6)
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND [[${CMAKE_STRIP}]] --strip-unneeded
                  \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/wgops/stdlib/libstdc++.so.6\")")
  install(DIRECTORY "${dependency_prefix}/share/licenses/libstdc++" DESTINATION share/licenses/wgops OPTIONAL)
endif()

# Installs TARGET in FOLDER, to look for its libraries in the folders that follow.
function(wgops_install_program target folder)
  list(JOIN ARGN ":" search_path)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "${ARGN}")
  install(TARGETS ${target} DESTINATION ${folder})
  # conda's compiler adds the path of its environment, which CMake would leave in place.
  install(CODE "file(RPATH_SET NEW_RPATH [[${search_path}]]
                  FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${folder}/$<TARGET_FILE_NAME:${target}>\")")
endfunction()

if(WGOPS_BUILD_CLI)
  wgops_install_program(wgops_cli bin
    $ORIGIN/../lib/wgops/webgpu $ORIGIN/../lib/wgops/stdlib $ORIGIN/../lib/wgops/cli)
  install(CODE "set(command [[$<TARGET_FILE:wgops_cli>]])
                set(CMAKE_OBJDUMP [[${CMAKE_OBJDUMP}]])")
  install(SCRIPT cmake/install_cli_libraries.cmake)
  wgops_install_licenses(cli11 libonnx libprotobuf libzlib libpng libjpeg-turbo libexif)
endif()

if(SKBUILD)
  wgops_install_program(wgops_python . $ORIGIN/lib/wgops/webgpu $ORIGIN/lib/wgops/cli)
  return()
endif()

install(TARGETS wgops EXPORT wgops DESTINATION lib INCLUDES DESTINATION include)
if(WGOPS_BUILD_CLI)
  install(TARGETS wgops_onnx EXPORT wgops DESTINATION lib)
  install(FILES "${Upb_LIBRARY}" DESTINATION lib/wgops/cli)
endif()
install(DIRECTORY include/wgops DESTINATION include)
install(FILES "${WgpuNative_INCLUDE_DIR}/webgpu.h" "${WgpuNative_INCLUDE_DIR}/wgpu.h"
        DESTINATION include/wgops/webgpu)

string(REGEX MATCH "^[0-9]+" compiler_major "${CMAKE_CXX_COMPILER_VERSION}")
configure_file(cmake/wgopsConfig.cmake.in package/wgopsConfig.cmake @ONLY)
write_basic_package_version_file(package/wgopsConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY "${PROJECT_BINARY_DIR}/package/" DESTINATION lib/cmake/wgops)
install(EXPORT wgops NAMESPACE wgops:: FILE wgopsTargets.cmake DESTINATION lib/cmake/wgops)

set(CPACK_GENERATOR TGZ)
set(CPACK_SYSTEM_NAME "${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}")
include(CPack)
