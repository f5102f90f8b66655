"""Web pages where people review and read what agents learn."""
