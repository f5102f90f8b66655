"""The API gateway: OpenAPI descriptions, and calls checked against them."""
