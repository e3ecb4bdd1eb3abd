resnet_module(USES core graph)
