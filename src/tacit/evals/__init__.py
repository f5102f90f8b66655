"""The evaluation harness and its generated worlds. It reaches a server only as a client."""
