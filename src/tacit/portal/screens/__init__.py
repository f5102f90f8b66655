"""One module for each screen of the portal: read the request, call services, fill a template."""
