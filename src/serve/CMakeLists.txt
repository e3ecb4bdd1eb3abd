find_package(Boost REQUIRED)
find_package(OpenSSL REQUIRED)

set(uses core io graph image nn checkpoint tasks runtime export)
if(RESNET_GRPC)
  resnet_module(USES ${uses} LIBRARIES Boost::boost OpenSSL::SSL PkgConfig::GRPC)
  resnet_protos(resnet_serve PRIVATE)
  add_custom_command(
    OUTPUT serving.grpc.pb.cc serving.grpc.pb.h
    COMMAND protobuf::protoc --grpc_out=${CMAKE_CURRENT_BINARY_DIR} --plugin=protoc-gen-grpc=${RESNET_GRPC_PLUGIN}
            -I${CMAKE_CURRENT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/src/export ${CMAKE_CURRENT_SOURCE_DIR}/serving.proto
    DEPENDS serving.proto)
  target_sources(resnet_serve PRIVATE serving.grpc.pb.cc serving.grpc.pb.h)
  target_compile_definitions(resnet_serve PUBLIC RESNET_WITH_GRPC=true)
else()
  resnet_module(USES ${uses} LIBRARIES Boost::boost OpenSSL::SSL EXCLUDE "/grpc_server\\.cc$")
  target_compile_definitions(resnet_serve PUBLIC RESNET_WITH_GRPC=false)
endif()

file(READ page.html RESNET_PAGE)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
file(CONFIGURE OUTPUT page_html.h CONTENT "inline constexpr const char* kPageHtml = R\"page(@RESNET_PAGE@)page\";\n" @ONLY)
target_include_directories(resnet_serve SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
