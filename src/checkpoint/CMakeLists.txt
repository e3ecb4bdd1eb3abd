resnet_module(USES core io formats image graph upgrade)
