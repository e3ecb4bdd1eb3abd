resnet_test(LIBRARIES resnet_report)
