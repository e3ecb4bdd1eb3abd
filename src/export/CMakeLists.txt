resnet_module(USES core io graph image nn checkpoint)
resnet_protos(resnet_export PUBLIC)
