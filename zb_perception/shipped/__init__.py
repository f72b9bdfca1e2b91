"""The files that come with the package. docs/starter.md says how they are made."""

from pathlib import Path

STARTER_MODEL = Path(__file__).with_name("starter.onnx")
STARTER_WEIGHTS = Path(__file__).with_name("starter.safetensors")
STRONG_STARTER_HEADS = Path(__file__).with_name("strong-starter.safetensors")
DEMO_BAG = Path(__file__).with_name("demo.mcap")
