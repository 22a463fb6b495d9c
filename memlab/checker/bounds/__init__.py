"""What the checker knows about indices and sizes."""
