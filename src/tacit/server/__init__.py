"""MCP transports, the HTTP API, authentication and the call pipeline."""
