resnet_module(USES core io graph image nn checkpoint tasks)
resnet_protos(resnet_export PUBLIC)

# ONNX's schema is compiled in, so that the command needs no ONNX library to run.
find_path(RESNET_ONNX_SCHEMA onnx.proto PATH_SUFFIXES onnx)
if(NOT RESNET_ONNX_SCHEMA)
  message(FATAL_ERROR "ONNX's onnx.proto was not found: install libonnx-dev, or set RESNET_ONNX_SCHEMA to its folder")
endif()
add_custom_command(
  OUTPUT onnx.pb.cc onnx.pb.h
  COMMAND protobuf::protoc --cpp_out=${CMAKE_CURRENT_BINARY_DIR} -I${RESNET_ONNX_SCHEMA} ${RESNET_ONNX_SCHEMA}/onnx.proto
  DEPENDS ${RESNET_ONNX_SCHEMA}/onnx.proto)
target_sources(resnet_export PRIVATE onnx.pb.cc onnx.pb.h)
