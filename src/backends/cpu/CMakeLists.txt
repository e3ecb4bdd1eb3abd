pkg_check_modules(Highway REQUIRED IMPORTED_TARGET libhwy)

# Not oneDNN's own CMake package, which demands OpenCL even for the CPU.
find_library(RESNET_ONEDNN_LIBRARY dnnl)
find_path(RESNET_ONEDNN_HEADERS oneapi/dnnl/dnnl.hpp)
find_package(OpenMP COMPONENTS CXX)
cmake_dependent_option(RESNET_ONEDNN "Use oneDNN for bfloat16 convolutions with AMX" ON
  "RESNET_ONEDNN_LIBRARY;RESNET_ONEDNN_HEADERS;OpenMP_CXX_FOUND" OFF)

if(RESNET_ONEDNN)
  resnet_module(HOT USES graph EXCLUDE onednn_absent LIBRARIES PkgConfig::Highway ${RESNET_ONEDNN_LIBRARY} OpenMP::OpenMP_CXX)
  target_include_directories(resnet_cpu SYSTEM PRIVATE ${RESNET_ONEDNN_HEADERS})
else()
  resnet_module(HOT USES graph EXCLUDE onednn_conv LIBRARIES PkgConfig::Highway)
endif()

# Kernels keep vectors in arrays, which scalable vectors cannot be. The other targets left out add build time
# and nothing else. From Highway 1.0.4 on, HWY_NEON takes the AES instructions, which we do not use and some
# processors lack.
if(Highway_VERSION VERSION_GREATER_EQUAL 1.0.4)
  set(neon HWY_NEON_WITHOUT_AES)
else()
  set(neon HWY_NEON)
endif()
target_compile_definitions(resnet_cpu PRIVATE
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE4|${neon}|HWY_SCALAR))")
# Highway's other portable target, which newer compilers would get, divides by zero to 0, and not to infinity or NaN.
target_compile_definitions(resnet_cpu PRIVATE HWY_BROKEN_EMU128=1)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_compile_options(resnet_cpu PRIVATE -fvect-cost-model=dynamic)
endif()
