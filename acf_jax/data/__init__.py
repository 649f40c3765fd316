"""The dataset type and its split, and one reader a file format."""
