"""The tables that speed.py prints."""
