resnet_module(USES graph io image nn data checkpoint tasks backends/cpu backends/xla)
