# The CPU back end's tests again, with its vector code built on the stand-in for Highway in hwy/. Any machine
# thus runs the tiles and loops that AVX-512 takes. These objects come first, so the library's are not linked.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/backends/cpu/simd/*.cc)
add_executable(cpu_wide_test ${sources} $<TARGET_OBJECTS:cpu_tests>)
set_target_properties(cpu_wide_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(cpu_wide_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(cpu_wide_test PRIVATE -O1 -Wno-psabi)
target_link_libraries(cpu_wide_test PRIVATE resnet_cpu backend_cases GTest::gmock GTest::gtest_main)
add_test(NAME cpu_wide COMMAND cpu_wide_test --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
