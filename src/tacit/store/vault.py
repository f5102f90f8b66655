"""Encrypts the secrets that are kept in the store."""

import base64
import hashlib
import os
import secrets
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken

from tacit.errors import Unavailable

KEY_FILE = "secret.key"


@dataclass(frozen=True)
class Vault:
    """The key is `secrets.key` of the config, or else a file in the home folder. It is never in the store."""

    _home: Path
    _configured_key: str | None

    def seal(self, secret: str) -> str:
        return self._cipher.encrypt(secret.encode(errors="surrogatepass")).decode()

    def open(self, sealed: str) -> str:
        try:
            return self._cipher.decrypt(sealed).decode(errors="surrogatepass")
        except InvalidToken:
            raise Unavailable(
                "A stored secret was encrypted with another key.",
                hint=f"Set secrets.key, on every replica, to the key that stored it (by default in {KEY_FILE} in "
                "that server's home), or enter the secret again.",
            ) from None

    def derive(self, purpose: str) -> str:
        """A secret for one purpose, the same in every process that has this key."""
        return hashlib.blake2b(purpose.encode(), key=self._key, digest_size=20).hexdigest()

    @cached_property
    def _cipher(self) -> Fernet:
        return Fernet(base64.urlsafe_b64encode(self._key))

    @cached_property
    def _key(self) -> bytes:
        return hashlib.sha256((self._configured_key or self._key_from_home()).encode()).digest()

    def _key_from_home(self) -> str:
        path = self._home / KEY_FILE
        if not path.exists():
            # Linking a finished file into place lets racing processes agree on one key.
            draft = path.with_name(f".{secrets.token_hex(8)}")
            with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(secrets.token_urlsafe(32))
            try:
                os.link(draft, path)
            except FileExistsError:
                pass
            finally:
                draft.unlink()
        return path.read_text().strip()
