"""VoteNet, Group-Free-3D, PointRCNN, and what detectors share."""
