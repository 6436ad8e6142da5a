"""Training a rewriter: pairs, a gate, then SFT, DPO and GRPO, and a ladder to choose from."""
