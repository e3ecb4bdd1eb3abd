# Programs that the Python tests of the back ends run.
foreach(tool dump_cases tpu_compile)
  add_executable(${tool} ${tool}.cc)
  set_target_properties(${tool} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(${tool} PRIVATE backend_cases resnet_xla resnet_formats)
endforeach()
