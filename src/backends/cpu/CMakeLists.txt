pkg_check_modules(Hwloc REQUIRED IMPORTED_TARGET hwloc)

resnet_module(HOT USES graph LIBRARIES PkgConfig::Hwloc)
resnet_use_highway(resnet_cpu)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_compile_options(resnet_cpu PRIVATE -fvect-cost-model=dynamic)
endif()
