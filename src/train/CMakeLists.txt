resnet_module(USES core io cluster formats image graph nn data checkpoint models)
