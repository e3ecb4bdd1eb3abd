resnet_test(LIBRARIES resnet_formats)
