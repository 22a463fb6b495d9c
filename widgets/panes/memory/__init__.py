"""The panes that say why a program uses as much memory as it does."""
