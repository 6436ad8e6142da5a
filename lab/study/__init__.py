"""The X-ray on users' files: `lab xray` and `lab explain`."""
