"""Grade a directory of learners' notebooks. Their code runs with the teacher's permissions."""
