add_library(fuzz_targets STATIC targets.cc)
target_include_directories(fuzz_targets PUBLIC ${PROJECT_SOURCE_DIR}/tests)
add_library(fuzz_entry OBJECT fuzzer.cc)
target_link_libraries(fuzz_entry PUBLIC fuzz_targets)

if(RESNET_SANITIZE MATCHES fuzzer)
  # Four files of the upper layers, rather than all that those layers need.
  set(src ${PROJECT_SOURCE_DIR}/src)
  target_sources(fuzz_targets PRIVATE
    ${src}/app/config.cc ${src}/serve/connection.cc ${src}/serve/http.cc ${src}/serve/predict_body.cc)
  target_include_directories(fuzz_targets PRIVATE ${src})
  find_package(OpenSSL REQUIRED)
  target_link_libraries(fuzz_targets PUBLIC resnet_data resnet_checkpoint OpenSSL::SSL)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_entry fuzz_targets -fsanitize=fuzzer)
else()
  target_link_libraries(fuzz_targets PUBLIC resnet_app)
  resnet_test(SOURCES findings_test.cc LIBRARIES fuzz_targets)
endif()
