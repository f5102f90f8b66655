"""Turns passages, habits and observations into drafts of rules, with the help of the user's own agent."""
