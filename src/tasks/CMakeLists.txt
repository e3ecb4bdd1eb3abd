resnet_module(USES core graph nn data checkpoint)
