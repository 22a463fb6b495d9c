"""What each op gives, and what it needs to stay in bounds."""
