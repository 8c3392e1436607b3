"""The course: exercises and their graders, progress, the static site and batch grading."""
