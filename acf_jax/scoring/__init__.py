"""Scores against true factors."""
