cmake_minimum_required(VERSION 3.25)
project(wgops_examples LANGUAGES CXX)

if(NOT TARGET wgops::wgops)
  find_package(wgops 0.1 REQUIRED)
endif()

foreach(example first_call camera_frame host_engine)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE wgops::wgops)
endforeach()
