"""The job file, its SQL checks and the stream planner."""
