resnet_test(LIBRARIES resnet_core)
