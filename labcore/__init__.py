"""What the lab and production share."""
