"""Checks of the assumptions, calibrated by simulation from the fit."""
