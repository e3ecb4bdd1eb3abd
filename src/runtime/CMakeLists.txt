resnet_module(USES graph io backends/cpu backends/xla)
