resnet_module(HOT USES graph)
