"""The one training loop, and what it is made of. `job.train` is the way in."""
