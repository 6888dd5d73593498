"""The timed calls. Each job runs in a separate process."""
