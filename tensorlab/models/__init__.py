"""Whole models: the graph, its memory plan, and a small inference engine."""
