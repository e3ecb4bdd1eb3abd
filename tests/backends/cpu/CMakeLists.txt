resnet_test(LIBRARIES resnet_cpu backend_cases)
