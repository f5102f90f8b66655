"""Worlds generated from a seed, each with its questions and their computed answers."""
