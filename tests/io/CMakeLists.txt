resnet_test(LIBRARIES resnet_io)
