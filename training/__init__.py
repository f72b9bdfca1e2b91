"""Training side of zb_perception: the model, its data, fitting, evaluation and export."""

import os

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
