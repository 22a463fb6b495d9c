"""Why a program uses as much memory as it does, and what would lower it."""
