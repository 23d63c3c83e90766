"""An OpenID issuer on loopback, with Entra's two discovery documents and a plain one."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

TENANT = "0a1b2c3d-0000-4000-8000-000000000001"
AUDIENCE = "api://mirror"
KEYS = {name: rsa.generate_private_key(65537, 2048) for name in ("first", "second")}


class Issuer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.names = {
            f"/{TENANT}/v2.0": f"{self.url}/{TENANT}/v2.0",
            f"/{TENANT}": f"{self.url}/sts/{TENANT}/",
            "": self.url,
        }
        self.published = ["first"]
        self.down = False
        self.key_fetches = 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def token(self, *, key="first", kid=None, algorithm="RS256", **claims):
        """An Entra v2 user token, but for what is given. A claim of None is left out."""
        usual = {
            "iss": self.names[f"/{TENANT}/v2.0"],
            "ver": "2.0",
            "aud": AUDIENCE,
            "tid": TENANT,
            "oid": "ann",
            "sub": "pairwise",
            "azp": "harness",
            "scp": "mirror.read",
            "exp": time.time() + 600,
        }
        payload = {name: value for name, value in (usual | claims).items() if value is not None}
        secret = {"RS256": KEYS[key], "HS256": "a shared secret of thirty-two bytes", "none": None}[algorithm]
        return jwt.encode(payload, secret, algorithm, {"kid": kid or key})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer = self.server
        name = issuer.names.get(self.path.removesuffix("/.well-known/openid-configuration"))
        if issuer.down or not (name or self.path == "/keys"):
            self.send_error(503 if issuer.down else 404)
            return
        if name:
            body = {"issuer": name, "jwks_uri": f"{issuer.url}/keys"}
        else:
            issuer.key_fetches += 1
            as_jwk = jwt.algorithms.RSAAlgorithm.to_jwk
            body = {"keys": [as_jwk(KEYS[kid].public_key(), True) | {"kid": kid} for kid in issuer.published]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
