resnet_module(USES core io graph nn data checkpoint)
