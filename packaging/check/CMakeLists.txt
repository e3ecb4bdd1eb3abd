cmake_minimum_required(VERSION 3.22)
project(tiny CXX)

include(FetchContent)
FetchContent_Declare(resnet GIT_REPOSITORY ${RESNET_URL} GIT_TAG ${RESNET_COMMIT})
FetchContent_MakeAvailable(resnet)

add_executable(tiny ${resnet_SOURCE_DIR}/examples/small_cnn.cc)
target_link_libraries(tiny PRIVATE resnet::resnet)
