resnet_module(USES graph io cluster image nn data checkpoint tasks models backends/cpu backends/xla)
