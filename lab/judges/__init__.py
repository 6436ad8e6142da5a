"""Large, slow models that say whether a rewrite kept its meaning, or reads worse. Their labels are model-labelled."""
