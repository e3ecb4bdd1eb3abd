resnet_test(LIBRARIES resnet_api)
