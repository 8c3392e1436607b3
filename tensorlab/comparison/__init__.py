"""When two values match, and the statistics of two arrays under that tolerance."""
