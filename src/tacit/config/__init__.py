"""Typed settings from flags, the environment and a YAML file, in that order."""

from tacit.config.loader import load_settings
from tacit.config.settings import Profile, Settings

__all__ = ["Profile", "Settings", "load_settings"]
