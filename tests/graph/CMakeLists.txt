resnet_test(LIBRARIES backend_cases)
