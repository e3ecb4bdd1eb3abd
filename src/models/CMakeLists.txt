resnet_module(USES core graph nn)
