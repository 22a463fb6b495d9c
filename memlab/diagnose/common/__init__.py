"""What `blame`, `explain` and `reduce` share."""
