resnet_test(LIBRARIES resnet_nn backend_cases)
