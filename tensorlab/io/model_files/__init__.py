"""Readers that turn .tflite and .onnx files into one kind of graph."""
