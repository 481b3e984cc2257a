find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
find_package(nanobind CONFIG REQUIRED)

# Python's stable ABI, so that one wheel serves every version. What depends on the version is in nanobind-backend.
nanobind_add_module(wgops_python NB_SUPPRESS_WARNINGS NB_DOMAIN wgops BACKEND_MODULE nanobind_backend module.cpp)
set_target_properties(wgops_python PROPERTIES OUTPUT_NAME _core)
target_link_libraries(wgops_python PRIVATE wgops_onnx wgops_internal)
target_compile_definitions(wgops_python PRIVATE WGOPS_VERSION="${PROJECT_VERSION}")
# A private C++ library, since the process may already hold an older one.
target_link_options(wgops_python PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
# Debian's pyconfig.h includes a file from there, where conda's compiler does not look.
target_compile_options(wgops_python PRIVATE "SHELL:-idirafter /usr/include")
