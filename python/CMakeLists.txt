find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(wgops_python NB_SUPPRESS_WARNINGS module.cpp)
set_target_properties(wgops_python PROPERTIES OUTPUT_NAME _core)
target_link_libraries(wgops_python PRIVATE wgops wgops_internal)
# A private C++ library, since the process may already hold an older one.
target_link_options(wgops_python PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
# Debian's pyconfig.h includes a file from there, where conda's compiler does not look.
target_compile_options(nanobind-static PUBLIC "SHELL:-idirafter /usr/include")
