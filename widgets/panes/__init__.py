"""One model for each pane: what its script draws."""
