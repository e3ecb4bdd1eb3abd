resnet_module(HOT USES core graph nn checkpoint tasks)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_compile_options(resnet_quantize PRIVATE -fvect-cost-model=dynamic)
endif()
