resnet_module(USES core)
