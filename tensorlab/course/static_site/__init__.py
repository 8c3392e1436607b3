"""Export notebooks as a static site that works offline."""
