"""Each task's metric, the published figures, and the tables that compare the two."""
