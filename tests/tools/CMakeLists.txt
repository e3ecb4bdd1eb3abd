# Programs that the Python tests run.
function(test_tool name)
  add_executable(${name} ${name}.cc)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

test_tool(dump_cases backend_cases resnet_xla resnet_formats)
test_tool(tpu_compile backend_cases resnet_xla resnet_formats)
test_tool(write_logits resnet_models resnet_runtime)
test_tool(write_pixels resnet_image resnet_formats)
test_tool(every_operator resnet::resnet)
