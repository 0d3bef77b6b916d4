"""Sparse convolution, MinkowskiNet and the PV-RCNN hybrid."""
