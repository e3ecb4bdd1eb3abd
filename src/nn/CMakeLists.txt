resnet_module(USES core image graph)
