resnet_module(USES core io image data checkpoint tasks models runtime settings)
