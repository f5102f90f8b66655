"""An OIDC provider on loopback, with one pre-registered client and one person who is always signed in."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

CLIENT_ID = "registered-client"
AUDIENCE = "tacit-api"


class Provider:
    """`claims` are those of the person who signs in next; `config` is Tacit's `auth.oidc` for this provider."""

    def __init__(self, path=""):
        """`path` ends its issuer."""
        self.claims = {"sub": "user-1", "email": "user-1@example.com", "roles": ["analyst"]}
        self._codes = {}
        self.rotate()
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                self.answer(*provider._get(url.path.removeprefix(path.rstrip("/")), dict(parse_qsl(url.query))))

            def do_POST(self):
                form = self.rfile.read(int(self.headers["Content-Length"])).decode()
                self.answer(*provider._exchange(dict(parse_qsl(form))))

            def answer(self, status, body):
                self.send_response(status)
                self.send_header(*(("Location", body) if status == 302 else ("Content-Type", "application/json")))
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._url = f"http://127.0.0.1:{self._server.server_port}"
        self.issuer = self._url + path
        self.config = {"enabled": True, "issuer": self.issuer, "client_id": CLIENT_ID, "audience": AUDIENCE}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def rotate(self):
        self._key, self._key_id = rsa.generate_private_key(65537, 2048), secrets.token_hex(4)

    def token(self, key=None, **changes):
        claims = {"iss": self.issuer, "aud": AUDIENCE, "exp": time.time() + 300, **self.claims, **changes}
        claims = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(claims, key or self._key, "RS256", {"kid": self._key_id})

    def _get(self, path, query):
        if path == "/.well-known/openid-configuration":
            return 200, {
                "issuer": self.issuer,
                "authorization_endpoint": f"{self._url}/authorize",
                "token_endpoint": f"{self._url}/token",
                "jwks_uri": f"{self._url}/keys",
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
            }
        if path == "/keys":
            public = jwt.algorithms.RSAAlgorithm.to_jwk(self._key.public_key(), as_dict=True)
            return 200, {"keys": [public | {"kid": self._key_id, "use": "sig"}]}
        if path == "/authorize" and (query.get("client_id"), query.get("code_challenge_method")) == (CLIENT_ID, "S256"):
            code = secrets.token_hex(8)
            self._codes[code] = query
            return 302, f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}"
        return 404, {}

    def _exchange(self, form):
        asked = self._codes.pop(form.get("code"), {})
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        proof = (base64.urlsafe_b64encode(digest).decode().rstrip("="), form.get("redirect_uri"))
        if proof != (asked.get("code_challenge"), asked.get("redirect_uri")):
            return 400, {"error": "invalid_grant"}
        identity = self.token(aud=CLIENT_ID, nonce=asked.get("nonce"))
        return 200, {"access_token": self.token(), "id_token": identity, "token_type": "Bearer", "expires_in": 300}
