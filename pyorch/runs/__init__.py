"""The run folder: write it safely, and open it again."""
