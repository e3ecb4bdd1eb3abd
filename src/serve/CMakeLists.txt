find_package(Boost 1.74 REQUIRED)
find_package(OpenSSL REQUIRED)

set(uses core io graph image nn data checkpoint tasks runtime export)
if(RESNET_GRPC)
  resnet_module(USES ${uses} LIBRARIES Boost::boost OpenSSL::SSL PkgConfig::GRPC)
  target_compile_definitions(resnet_serve PUBLIC RESNET_WITH_GRPC=true)
else()
  resnet_module(USES ${uses} LIBRARIES Boost::boost OpenSSL::SSL EXCLUDE grpc/*.cc)
  target_compile_definitions(resnet_serve PUBLIC RESNET_WITH_GRPC=false)
endif()
resnet_protos(resnet_serve PRIVATE)

resnet_embed(resnet_serve http/page.html kPageHtml)
set_source_files_properties(http/long_strings.cc PROPERTIES COMPILE_OPTIONS -O3) # for its loop over each file's text
