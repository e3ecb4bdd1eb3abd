resnet_test(LIBRARIES resnet_api resnet_reference)
# So that an empty dtype gives the same results on any processor.
set_tests_properties(train PROPERTIES ENVIRONMENT RESNET_CPU_BF16=off)
