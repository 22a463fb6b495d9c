"""What an open view knows about its trace, and how it answers the front end."""
