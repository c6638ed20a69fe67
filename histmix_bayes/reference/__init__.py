"""What labelled rows add: a score that needs no independence, and checks that they still apply."""
