"""ONNX, DTensor and torchair. Import the one that you need; none is imported for you."""
