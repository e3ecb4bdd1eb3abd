resnet_module(USES core io cluster formats image graph nn data checkpoint tasks models runtime export quantize
  settings features report)
