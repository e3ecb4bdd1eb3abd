resnet_test(LIBRARIES resnet_data)
