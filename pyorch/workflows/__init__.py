"""What spans analyses: set-up, the demo, and reopening a run."""
