resnet_test(LIBRARIES resnet_app)
