"""MinIO, an S3 server, with one empty bucket."""

import hashlib
import hmac
import http.client
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, urlencode

from .install import once, tool
from .server import HOST, Server, ServerError

PACKAGE: str = "minio-server=2025.01.20.14.49.07"
ACCESS_KEY: str = "stream-job-test"
# These characters break clients that put a secret in a URL.
SECRET_KEY: str = "a/b+c=d@e#f"
REGION: str = "us-east-1"
BUCKET: str = "stream-job"


def install(home: Path) -> None:
    tool("micromamba", "create", "--yes", "--prefix", home / "env", "--override-channels", "-c", "conda-forge", PACKAGE)


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class Minio(Server):
    address: str

    def set_up(self) -> dict[str, str]:
        variables = super().set_up()
        if (status := self.request("PUT", f"/{BUCKET}")[0]) != 200:
            raise ServerError(f"MinIO answered {status} when asked to create a bucket")
        return variables

    def configure(self) -> dict[str, str]:
        self.address = f"{HOST}:{self.reserve_port()}"
        program = once("minio", PACKAGE, install) / "env/bin/minio"
        self.command = [str(program), "server", "data", "--address", self.address, "--certs-dir", "certs", "--quiet"]
        self.environment = {
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_SCANNER_SPEED": "slowest",
            # Keeps its buffers small, and lets it share a disk with the system.
            "MINIO_CI_CD": "on",
        }
        return {
            "TEST_S3": f"s3://{BUCKET}",
            "AWS_ENDPOINT_URL": f"http://{self.address}",
            "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "TEST_OBS": f"obs://{BUCKET}",
            "OBS_ENDPOINT": f"http://{self.address}",
            "OBS_ACCESS_KEY_ID": ACCESS_KEY,
            "OBS_SECRET_ACCESS_KEY": SECRET_KEY,
        }

    def is_ready(self) -> bool:
        try:
            return self.request("GET", "/")[0] == 200
        except (OSError, http.client.HTTPException):
            return False

    def request(self, method: str, path: str, query: dict[str, str] | None = None) -> tuple[int, bytes]:
        """Sends a request without a body, signed with Signature Version 4, and returns the answer's status and body."""
        path, options = quote(path), urlencode(sorted((query or {}).items()), quote_via=quote)
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = {"host": self.address, "x-amz-content-sha256": sha256(""), "x-amz-date": now}
        names, scope = ";".join(headers), f"{now[:8]}/{REGION}/s3/aws4_request"
        lines = [f"{name}:{value}" for name, value in headers.items()]
        canonical = [method, path, options, *lines, "", names, sha256("")]
        signature = f"AWS4{SECRET_KEY}".encode()
        for text in [*scope.split("/"), "\n".join(["AWS4-HMAC-SHA256", now, scope, sha256("\n".join(canonical))])]:
            signature = hmac.digest(signature, text.encode(), "sha256")
        proof = f"Credential={ACCESS_KEY}/{scope}, SignedHeaders={names}, Signature={signature.hex()}"
        with closing(http.client.HTTPConnection(self.address, timeout=30)) as connection:
            headers["authorization"] = f"AWS4-HMAC-SHA256 {proof}"
            connection.request(method, f"{path}?{options}".rstrip("?"), headers=headers)
            answer = connection.getresponse()
            return answer.status, answer.read()
