"""Readers of array files and model files."""
