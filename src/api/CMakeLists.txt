resnet_module(USES core io checkpoint runtime settings train inspect)
