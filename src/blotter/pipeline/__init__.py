"""Running a job, producing to a topic, and tuning."""
