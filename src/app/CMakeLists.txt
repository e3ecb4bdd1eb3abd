find_package(CLI11 2.1 REQUIRED)
resnet_module(USES core io cluster formats image graph nn data checkpoint tasks models runtime export settings report
  train inspect serve api label
  LIBRARIES CLI11::CLI11 EXCLUDE executable.cc)
set_source_files_properties(version.cc PROPERTIES COMPILE_DEFINITIONS RESNET_VERSION="${PROJECT_VERSION}")

# Runs in every build, and touches its file only when the commit has changed.
add_custom_target(resnet_commit
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/commit.cc
          -P ${PROJECT_SOURCE_DIR}/cmake/write_commit.cmake
  BYPRODUCTS commit.cc)
target_sources(resnet_app PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/commit.cc)

add_executable(resnet_command executable.cc)
set_target_properties(resnet_command PROPERTIES OUTPUT_NAME resnet)
target_link_libraries(resnet_command PRIVATE resnet_app)

# What a user's program links: the whole library, with only the public headers in sight. It is shared, so that
# the user needs no development package of what it uses.
add_library(resnet_public SHARED $<TARGET_OBJECTS:resnet_core> $<TARGET_OBJECTS:resnet_graph> $<TARGET_OBJECTS:resnet_nn>
  $<TARGET_OBJECTS:resnet_api> $<TARGET_OBJECTS:resnet_app>)
add_library(resnet::resnet ALIAS resnet_public)
set_target_properties(resnet_public PROPERTIES OUTPUT_NAME resnet EXPORT_NAME resnet VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(resnet_public INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(resnet_public INTERFACE cxx_std_20)
target_link_libraries(resnet_public PRIVATE resnet_app)
target_link_options(resnet_public PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL LINKER:-Bsymbolic-functions)
