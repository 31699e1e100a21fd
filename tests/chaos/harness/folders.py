"""Reads folders on a disk, on MinIO and on HDFS, without the job's code."""

import http.client
import json
from abc import ABC, abstractmethod
from contextlib import closing, suppress
from os import walk
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

from servers.minio import BUCKET, Minio

from .common import Failure


class Folder(ABC):
    url: str

    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """The bytes of each file, by its path in the folder."""

    @abstractmethod
    def read(self, name: str) -> bytes:
        """A file's content."""

    def published(self) -> dict[str, int]:
        """The sizes of the files that readers of an output take."""
        return {name: size for name, size in self.sizes().items() if not name.startswith(("_", "."))}

    def lines(self) -> list[str]:
        return [line for name in self.published() for line in self.read(name).decode().splitlines()]


class LocalFolder(Folder):
    def __init__(self, path: Path) -> None:
        self.path: Path = path
        self.url = str(path)

    def sizes(self) -> dict[str, int]:
        sizes: dict[str, int] = {}
        for file in (Path(folder, name) for folder, _, names in walk(self.path) for name in names):
            with suppress(FileNotFoundError):
                sizes[str(file.relative_to(self.path))] = file.stat().st_size
        return sizes

    def read(self, name: str) -> bytes:
        return (self.path / name).read_bytes()


class S3Folder(Folder):
    def __init__(self, server: Minio, prefix: str) -> None:
        self.server: Minio = server
        self.prefix: str = f"{prefix}/"
        self.url = f"s3://{BUCKET}/{prefix}"

    def sizes(self) -> dict[str, int]:
        sizes: dict[str, int] = {}
        query = {"list-type": "2", "prefix": self.prefix}
        while True:
            page = ElementTree.fromstring(self._get("", query))
            for item in page.iterfind("{*}Contents"):
                sizes[item.findtext("{*}Key", "").removeprefix(self.prefix)] = int(item.findtext("{*}Size", ""))
            if not (token := page.findtext("{*}NextContinuationToken")):
                return sizes
            query["continuation-token"] = token

    def read(self, name: str) -> bytes:
        return self._get(self.prefix + name, {})

    def _get(self, key: str, query: dict[str, str]) -> bytes:
        status, body = self.server.request("GET", f"/{BUCKET}/{key}", query)
        if status != 200:
            raise Failure(f"MinIO answered {status} for {self.url}: {body!r}")
        return body


class HdfsFolder(Folder):
    """Read through WebHDFS, without the folders below it."""

    def __init__(self, variables: dict[str, str], name: str) -> None:
        self.url = f"{variables['TEST_HDFS']}/{name}"
        self.web_url: str = f"http://{variables['TEST_HDFS_WEB']}/webhdfs/v1{urlsplit(self.url).path}"

    def sizes(self) -> dict[str, int]:
        entries = json.loads(self._get(f"{self.web_url}?op=LISTSTATUS&user.name=hdfs"))["FileStatuses"]["FileStatus"]
        return {entry["pathSuffix"]: entry["length"] for entry in entries if entry["type"] == "FILE"}

    def read(self, name: str) -> bytes:
        return self._get(f"{self.web_url}/{name}?op=OPEN&user.name=hdfs")

    def _get(self, url: str) -> bytes:
        parts = urlsplit(url)
        with closing(http.client.HTTPConnection(parts.netloc, timeout=60)) as connection:
            connection.request("GET", f"{parts.path}?{parts.query}")
            answer = connection.getresponse()
            body = answer.read()
        if answer.status == http.HTTPStatus.TEMPORARY_REDIRECT:
            return self._get(answer.headers["location"])
        if answer.status != 200:
            raise Failure(f"HDFS answered {answer.status} for {url}: {body[:500]!r}")
        return body
