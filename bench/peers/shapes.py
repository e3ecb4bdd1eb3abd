"""The networks that `resnet bench` builds: v1.5, with a projection opening every stage."""

# By depth: blocks in each stage, first width, whether blocks are bottlenecks, image side and classes.
SHAPES = {20: ([3, 3, 3], 16, False, 32, 10), 50: ([3, 4, 6, 3], 64, True, 224, 1000)}
