resnet_test(LIBRARIES resnet_inspect)
