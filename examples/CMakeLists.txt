add_executable(small_cnn small_cnn.cc)
set_target_properties(small_cnn PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
target_link_libraries(small_cnn PRIVATE resnet::resnet)
