# Runs at install time: copies the libraries that `command` needs and the system does not supply.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${command}" RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|rt|stdc\\+\\+|wgpu_native)\\.so"
     POST_EXCLUDE_REGEXES "^(/usr)?/lib")
foreach(library IN LISTS libraries)
  # Under the name that the loader asks for, since a wheel cannot hold links.
  cmake_path(GET library FILENAME name)
  file(REAL_PATH "${library}" contents)
  file(INSTALL "${contents}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/wgops/cli" RENAME "${name}" MESSAGE_NEVER)
endforeach()
