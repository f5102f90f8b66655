"""The studies: what is set up, and which tasks are asked under which conditions."""
