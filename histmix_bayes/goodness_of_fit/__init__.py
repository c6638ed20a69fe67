"""Statistics that compare the rows with the fitted model, calibrated by simulation."""
