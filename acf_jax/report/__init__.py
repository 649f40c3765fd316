"""Printed summaries and figures."""
