"""Making bundles from Hugging Face models, and the fast back ends."""

import os

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
