# For a build by pip: takes the compiler and the dependencies from the environment that ./run uses.
execute_process(
  COMMAND bash -c [[source scripts/environment.sh && use_environment && printf %s "$prefix"]]
  WORKING_DIRECTORY "${CMAKE_CURRENT_LIST_DIR}/.."
  OUTPUT_VARIABLE environment RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "wgops builds with the packages of environment.yml, and could not install them. "
                      "That needs micromamba, mamba or conda on the PATH, and access to conda-forge.")
endif()

file(GLOB compiler "${environment}/bin/*-conda-linux-gnu-g++")
set(CMAKE_CXX_COMPILER "${compiler}")
list(PREPEND CMAKE_PREFIX_PATH "${environment}")
