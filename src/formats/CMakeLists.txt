find_package(Protobuf REQUIRED)
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
resnet_module(USES core io LIBRARIES PkgConfig::ISAL protobuf::libprotobuf-lite)

# Each NAME.proto here becomes "NAME.pb.h", for this folder alone. It must set optimize_for = LITE_RUNTIME.
file(GLOB protos CONFIGURE_DEPENDS *.proto)
foreach(proto IN LISTS protos)
  get_filename_component(name ${proto} NAME_WE)
  add_custom_command(
    OUTPUT ${name}.pb.cc ${name}.pb.h
    COMMAND protobuf::protoc --cpp_out=${CMAKE_CURRENT_BINARY_DIR} -I${CMAKE_CURRENT_SOURCE_DIR} ${proto}
    DEPENDS ${proto})
  target_sources(resnet_formats PRIVATE ${name}.pb.cc ${name}.pb.h)
endforeach()
target_include_directories(resnet_formats SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
