"""The papers' layers. Each has a plain path that reads like its equations, and faster exact ones.

Shapes, channels last: N points, M centres, K neighbours, C channels, Cm middle channels, B clouds.
"""
