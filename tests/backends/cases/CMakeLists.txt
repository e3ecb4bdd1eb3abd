# What the tests of every back end share.
add_library(backend_cases STATIC case.cc operator_cases.cc step_cases.cc)
target_include_directories(backend_cases PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(backend_cases PUBLIC resnet_reference resnet_nn resnet_models resnet_tasks GTest::gmock)
