"""Trainers and named recipes."""
