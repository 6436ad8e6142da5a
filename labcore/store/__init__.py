"""What is kept, all of it under one home folder."""
