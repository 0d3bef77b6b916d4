"""The parts of the detectors for rooms, VoteNet and Group-Free-3D."""
