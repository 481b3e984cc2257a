# Script mode: writes OUTPUT, the initialisers of a table from file name to text, for the .wgsl files under ROOT.
file(GLOB_RECURSE shaders RELATIVE "${ROOT}" "${ROOT}/*.wgsl")
set(table "")
foreach(name IN LISTS shaders)
  file(READ "${ROOT}/${name}" text)
  string(APPEND table "{\"${name}\", R\"wgsl(${text})wgsl\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "${table}")
