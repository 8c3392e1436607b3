"""User-defined operations: their programs, checks and the cell magic."""
