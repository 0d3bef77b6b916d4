"""What the two-stage detectors for LiDAR scans of roads share: PointRCNN here, and PV-RCNN.

Shapes: B frames, N points, G true boxes of a frame, R regions of a frame.
"""
