resnet_module(USES core io formats image graph nn data checkpoint models)
