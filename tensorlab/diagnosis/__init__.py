"""Name the fault that turns the expected tensor into the actual one."""
