"""Tests with no gold standard: published studies, coverage, speed beside JAGS, and raters."""
