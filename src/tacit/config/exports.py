"""The `exports` section: where `trino_export` puts its files."""

from datetime import timedelta

from pydantic import Field

from tacit.config.base import ConfigPath, Duration, Section


class ExportsSection(Section):
    folder: ConfigPath | None = Field(None, description="Where files are written. Defaults to `exports` in the home.")
    bucket: str = Field("", description="If set, files go to this S3 bucket instead, and the caller gets a link.")
    prefix: str = Field("tacit-exports", min_length=1, description="The folder in that bucket.")
    connection: str = Field("", description="The S3 connection that writes them, if there are several.")
    link_lifetime: Duration = Field(timedelta(hours=1), le=timedelta(days=7), description="How long a link works.")
    max_bytes: int = Field(2**30, ge=1, description="The largest export, measured before compression.")
    max_age: Duration = Field(timedelta(days=7), description="Older exports are deleted. 0 keeps them.")

    @property
    def key_prefix(self) -> str:
        return f"{self.prefix.strip('/')}/"

    def holds(self, bucket: str, key: str) -> bool:
        return bucket == self.bucket and key.startswith(self.key_prefix)
