"""Chunks, embeddings, and candidates by word and by vector."""
