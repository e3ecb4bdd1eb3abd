add_library(fuzz_targets STATIC targets.cc)
target_include_directories(fuzz_targets PUBLIC ${PROJECT_SOURCE_DIR}/tests)
add_library(fuzz_entry OBJECT fuzzer.cc)
target_link_libraries(fuzz_entry PUBLIC fuzz_targets)

if(RESNET_SANITIZE MATCHES fuzzer)
  # A few files of the upper layers, rather than all that those layers need.
  set(src ${PROJECT_SOURCE_DIR}/src)
  target_sources(fuzz_targets PRIVATE
    ${src}/settings/config_syntax.cc ${src}/serve/config_files.cc ${src}/serve/infer_request.cc
    ${src}/serve/uploads.cc ${src}/serve/http/infer_body.cc ${src}/serve/http/long_strings.cc
    ${src}/serve/http/predict_body.cc ${src}/serve/http/request_reader.cc)
  resnet_protos(fuzz_targets PRIVATE ${src}/serve/serving_config.proto)
  target_include_directories(fuzz_targets PRIVATE ${src})
  find_package(yaml-cpp REQUIRED)
  target_link_libraries(fuzz_targets PUBLIC resnet_data resnet_checkpoint yaml-cpp)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_entry fuzz_targets -fsanitize=fuzzer)
else()
  target_link_libraries(fuzz_targets PUBLIC resnet_app)
  resnet_test(SOURCES findings_test.cc LIBRARIES fuzz_targets)
endif()
