"""Rewriting a text paragraph by paragraph, behind the guards."""
