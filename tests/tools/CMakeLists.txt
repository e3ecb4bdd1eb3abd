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
test_tool(custom_parts resnet::resnet)
test_tool(seen_examples resnet::resnet)
test_tool(write_batches resnet_tasks)

if(RESNET_XLA AND RESNET_PJRT_INCLUDE)
  add_library(recording_plugin MODULE recording_plugin.cc)
  set_target_properties(recording_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(recording_plugin SYSTEM PRIVATE ${RESNET_PJRT_INCLUDE})
  target_compile_definitions(recording_plugin PRIVATE
    RESNET_CPU_PLUGIN="${RESNET_XLA_PACKAGES}/xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so")
  target_link_libraries(recording_plugin PRIVATE ${CMAKE_DL_LIBS})
endif()
