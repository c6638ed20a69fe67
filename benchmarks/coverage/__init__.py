"""How often the default intervals and ellipsoids hold the true weights."""
