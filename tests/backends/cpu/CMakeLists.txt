# The objects serve ../cpu_wide too.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(cpu_tests OBJECT ${sources})
target_include_directories(cpu_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(cpu_tests PUBLIC resnet_cpu backend_cases GTest::gmock GTest::gtest_main)

add_executable(cpu_test)
set_target_properties(cpu_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(cpu_test PRIVATE cpu_tests)
add_test(NAME cpu COMMAND cpu_test --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
