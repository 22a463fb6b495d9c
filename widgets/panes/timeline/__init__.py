"""The Timeline pane: a lane for each allocation, in program order or in one run."""
