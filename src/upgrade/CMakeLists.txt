resnet_module(USES core io)
