"""The built-in exercises, one module for each lesson.

A module defines LESSON, its notebook's name without ".ipynb", and EXERCISES, a list of `Exercise`.
`tl.exercise` imports every module of this package, so importing one must be quick.
"""
