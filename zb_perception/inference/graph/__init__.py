"""Changes to a model's ONNX graph (fp16, int8, splitting), and the check of its operators."""
