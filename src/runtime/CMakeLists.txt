resnet_module(USES graph io image nn checkpoint backends/cpu backends/xla)
