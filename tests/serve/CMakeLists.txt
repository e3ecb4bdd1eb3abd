resnet_test(LIBRARIES resnet_serve)
