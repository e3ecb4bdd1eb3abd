resnet_module(USES core io image graph nn data checkpoint)
