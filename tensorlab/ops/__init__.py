"""The built-in operations: Tile, borders and the round trip."""
