"""The shares of k populations among unlabelled rows, with intervals that keep their level."""
