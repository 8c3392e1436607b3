"""What lessons 11 to 16 and their exercises share."""
