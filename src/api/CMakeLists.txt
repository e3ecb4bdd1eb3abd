resnet_module(USES core io data checkpoint runtime settings train inspect)
