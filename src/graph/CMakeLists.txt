resnet_module(USES core cluster)
