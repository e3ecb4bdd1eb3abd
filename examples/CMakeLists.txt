# Also a project of its own, against an installed resnet: cmake -S examples -B build-examples
cmake_minimum_required(VERSION 3.22)
project(resnet_examples CXX)
if(NOT TARGET resnet::resnet)
  find_package(resnet REQUIRED)
endif()

foreach(source small_cnn.cc squeeze_excite.cc fine_tune.cc check_and_calibrate.cc flowers/flowers.cc embed/embed.cc)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${name} PRIVATE resnet::resnet)
endforeach()
