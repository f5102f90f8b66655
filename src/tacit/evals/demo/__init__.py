"""The demo: the generated company on a real server, and a tour of it through a real MCP client."""
