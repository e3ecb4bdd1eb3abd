resnet_module(USES core io data checkpoint tasks runtime settings features report)
