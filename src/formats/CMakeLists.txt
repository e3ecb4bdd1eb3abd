resnet_module(USES core io)
resnet_protos(resnet_formats PRIVATE)
