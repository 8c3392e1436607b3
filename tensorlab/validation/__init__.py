"""Validation of values, borders and padding, its reports, and sample data."""
