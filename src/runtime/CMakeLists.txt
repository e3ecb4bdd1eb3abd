resnet_module(USES graph io image nn checkpoint tasks backends/cpu backends/xla)
