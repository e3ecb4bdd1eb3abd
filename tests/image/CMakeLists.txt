resnet_test(LIBRARIES resnet_image)
