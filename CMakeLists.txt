cmake_minimum_required(VERSION 3.22)
project(resnet VERSION 0.1.0 LANGUAGES C CXX)

option(RESNET_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(RESNET_PYTHON "Build the Python package, which needs nanobind" OFF)
option(RESNET_WERROR "Treat warnings in src/ as errors" OFF)
set(RESNET_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/toolchain.cmake)
include(cmake/requirements.cmake)
include(cmake/modules.cmake)
include(cmake/highway.cmake)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Protobuf REQUIRED)
# From version 22 its headers call Abseil, which pkg-config lists and CMake's module does not.
pkg_check_modules(RESNET_PROTOBUF REQUIRED protobuf)
pkg_check_modules(GRPC IMPORTED_TARGET grpc++)
include(CMakeDependentOption)
cmake_dependent_option(RESNET_GRPC "Serve gRPC, and use Bigtable" ON GRPC_FOUND OFF)
if(RESNET_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
endif()

# One entry a layer, lowest first. A folder may use only folders of earlier layers.
resnet_add_layers(
  "core"
  "io cluster"
  "formats image graph upgrade"
  "backends/reference backends/cpu backends/xla nn data checkpoint"
  "tasks models"
  "runtime export quantize"
  "settings features"
  "report"
  "train inspect serve"
  "api label"
  "app")

if(RESNET_PYTHON)
  add_subdirectory(python)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
endif()
if(RESNET_TESTS)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
