"""The Faults pane: the life of a faulty buffer as a picture, and its replay."""
