resnet_module(USES core io checkpoint runtime train)
