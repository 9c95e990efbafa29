"""A real S3 server on loopback, and a proxy in front of it that notes requests and injects faults."""

import hashlib
import hmac
import http.client
import json
import os
import re
import socket
import ssl
import struct
import subprocess
import threading
import time
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import S3_TOOLS, wait_until_serving

OPTIONS = "storage.storage_options"
KEY_ID, SECRET = "test-key-id", "test/secret+0123456789"
CREDENTIALS = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}


def authorization(method, target, headers, service="s3"):
    """SigV4 as MinIO's administrator, of all `headers`. Their names are in lower case, and the query is in order."""
    path, _, query = target.partition("?")
    names = ";".join(sorted(headers))
    lines = "".join(f"{name}:{headers[name]}\n" for name in sorted(headers))
    canonical = "\n".join([method, path, query, lines, names, headers["x-amz-content-sha256"]])
    now = headers["x-amz-date"]
    scope = [now[:8], "us-east-1", service, "aws4_request"]
    to_sign = "\n".join(["AWS4-HMAC-SHA256", now, "/".join(scope), hashlib.sha256(canonical.encode()).hexdigest()])
    key = f"AWS4{SECRET}".encode()
    for part in (*scope, to_sign):
        key = hmac.digest(key, part.encode(), "sha256")
    return f"AWS4-HMAC-SHA256 Credential={KEY_ID}/{'/'.join(scope)}, SignedHeaders={names}, Signature={key.hex()}"


def sign_again(headers, method, target):
    signed = {name.lower(): value for name, value in headers.items() if name.lower().startswith(("host", "x-amz-"))}
    return headers | {"authorization": authorization(method, target, signed)}


def certificate(name, address="127.0.0.1"):
    """One that is its own authority, and its key."""
    words = f"req -x509 -newkey rsa:2048 -nodes -keyout {name}.key -out {name} -subj /CN={name}"
    subprocess.run(
        ["openssl", *words.split(), "-addext", f"subjectAltName=IP:{address}"], check=True, capture_output=True
    )
    return name, f"{name}.key"


class Minio:
    def __init__(self, folder, via=(), address="127.0.0.1"):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.folder = folder
        self.url, self.via = f"http://{address}:{self.port}", via
        settings = {"ROOT_USER": KEY_ID, "ROOT_PASSWORD": SECRET, "UPDATE": "off", "BROWSER": "off"}
        settings |= {"DOMAIN": "s3.localhost", "CI_CD": "1"}
        env = {f"MINIO_{name}": value for name, value in settings.items()} | {"PATH": os.environ["PATH"]}
        command = [*via, S3_TOOLS / "minio", "--certs-dir", folder / "certs", "server", "--address"]
        self.process = subprocess.Popen(
            [*command, f"{address}:{self.port}", folder / "drive"],
            env=env | {"HOME": str(folder)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            wait_until_serving(self.answers, self.process)
        except BaseException:
            self.stop()
            raise

    def answers(self):
        return self.rclone("lsd", "s3:", "--low-level-retries=1", check=False) is not None

    def rclone(self, *words, check=True):
        remote = {"TYPE": "s3", "PROVIDER": "Minio", "ENDPOINT": self.url, "ENV_AUTH": "false"}
        remote |= {"ACCESS_KEY_ID": KEY_ID, "SECRET_ACCESS_KEY": SECRET}
        env = {f"RCLONE_CONFIG_S3_{name}": value for name, value in remote.items()} | {"PATH": os.environ["PATH"]}
        command = [*self.via, S3_TOOLS / "rclone", "--config=", *words]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout if done.returncode == 0 else None

    def temporary_credentials(self, policy=None):
        """The variables of real temporary credentials, from MinIO's own STS. They may do what `policy` allows."""
        form = {"Action": "AssumeRole", "Version": "2011-06-15"} | ({"Policy": json.dumps(policy)} if policy else {})
        body = urllib.parse.urlencode(form).encode()
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = {"host": self.url.removeprefix("http://"), "x-amz-date": now}
        headers["x-amz-content-sha256"] = hashlib.sha256(body).hexdigest()
        headers["authorization"] = authorization("POST", "/", headers, "sts")
        server = http.client.HTTPConnection("127.0.0.1", self.port)
        server.request("POST", "/", body, headers | {"Content-Type": "application/x-www-form-urlencoded"})
        answer = server.getresponse().read().decode()
        server.close()
        assert "<SessionToken>" in answer, answer
        tags = {"ACCESS_KEY_ID": "AccessKeyId", "SECRET_ACCESS_KEY": "SecretAccessKey", "SESSION_TOKEN": "SessionToken"}
        return {f"AWS_{name}": re.search(f"<{tag}>(.*?)<", answer).group(1) for name, tag in tags.items()}

    def stop(self):
        self.process.kill()
        self.process.wait()


def error_document(code):
    return f"<?xml version='1.0'?>\n<Error><Code>{code}</Code><Message>injected</Message></Error>".encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self, status, body=b"", headers=None, length=None):
        self.send_response_only(status)
        for name, value in ((headers or {}) | {"Content-Length": len(body) if length is None else length}).items():
            self.send_header(name, value)
        self.end_headers()
        piece = 16384 if self.server.bytes_per_second else len(body) + 1
        for offset in range(0, 0 if self.command == "HEAD" else len(body), piece):
            time.sleep(piece / self.server.bytes_per_second if self.server.bytes_per_second else 0)
            self.wfile.write(body[offset : offset + piece])

    def read_body(self):
        """At the proxy's limit for a connection, if it has one."""
        left, pieces = int(self.headers.get("Content-Length", 0)), []
        rate = self.server.upload_bytes_per_second
        while left and (piece := self.rfile.read(min(left, 65536) if rate else left)):
            time.sleep(len(piece) / rate if rate else 0)
            pieces.append(piece)
            left -= len(piece)
        return b"".join(pieces)

    def answer_after_blanks(self, seconds, body):
        """As Amazon keeps a long CompleteMultipartUpload alive."""
        blanks = int(seconds * 10)
        self.answer(200, length=blanks + len(body))
        for _ in range(blanks):
            time.sleep(0.1)
            self.wfile.write(b" ")
        self.wfile.write(body)

    def serve(self):
        body = self.read_body()
        request = f"{self.command} {self.path}"
        with self.server.lock:
            self.server.requests.append(request)
            self.server.headers.append(self.headers)
            self.server.connections.add(self.client_address)
            self.server.hosts.add(self.headers["Host"])
            fault = self.server.fault(request)
        if callable(fault):
            fault()
        if fault == "silence":
            self.close_connection = True
            return self.rfile.read(1)
        if fault == "InternalError 500":
            return self.answer(500, error_document("InternalError"))
        if isinstance(fault, bytes):
            return self.answer(200, fault)
        if isinstance(fault, tuple):
            return self.answer(*fault)
        if fault == "redirect":
            return self.answer(307, error_document("TemporaryRedirect"), {"Location": self.server.url + self.path})
        if fault in ("SlowDown", "InternalError"):
            return self.answer(503 if fault == "SlowDown" else 200, error_document(fault))
        self.close_connection = fault in ("reset", "short")
        if fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return self.connection.close()
        server = http.client.HTTPConnection("127.0.0.1", self.server.port_behind)
        sent = dict(self.headers)
        if ignored := self.server.ignored_header:
            sent = sign_again({name: value for name, value in sent.items() if name != ignored}, self.command, self.path)
        if fault == "keep half":
            body = body[: len(body) // 2]
            sent = {name: value for name, value in sent.items() if name.lower() != "content-length"}
        server.request(self.command, self.path, body, sent)
        response = server.getresponse()
        content = response.read()
        server.close()
        if response.status == 404 and self.server.hides_absence and self.command in ("GET", "HEAD"):
            return self.answer(403, error_document("AccessDenied"))
        if fault == "lost response":
            return self.answer(500, error_document("InternalError"))
        if fault == "blanks":
            return self.answer_after_blanks(3, content[content.index(b"?>") + 2 :])
        if fault == "silence in the body":
            self.close_connection = True
            self.answer(response.status, content[:1000], {"ETag": response.headers["ETag"]}, len(content))
            return self.rfile.read(1)
        headers = {name: response.headers[name] for name in ("ETag", "Content-Range") if name in response.headers}
        headers |= {"Connection": "close"} if self.server.closes_connections else {}
        length = response.headers["Content-Length"] if self.command == "HEAD" else len(content)
        return self.answer(response.status, content[:1000] if fault == "short" else content, headers, length)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve


class Proxy(ThreadingHTTPServer):
    """`fault` maps "METHOD /path" to None, a fault's name, a body, a status with a body, or a function to call."""

    request_queue_size = 512

    def __init__(self, minio, certificate=None, ipv6=False):
        self.address_family = socket.AF_INET6 if ipv6 else socket.AF_INET
        super().__init__(("::1" if ipv6 else "127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if certificate else ''}://{'[::1]' if ipv6 else '127.0.0.1'}:{self.server_address[1]}"
        self.port_behind, self.lock = minio.port, threading.Lock()
        self.requests, self.connections, self.hosts = [], set(), set()
        self.fault = lambda request: None
        # Of each connection; 0 is no limit.
        self.bytes_per_second = self.upload_bytes_per_second = 0
        # Of each request, in the order of `requests`.
        self.headers = []
        # Answers 403 for a missing key, as Amazon does without s3:ListBucket. MinIO answers 404.
        self.hides_absence = False
        # A header that does not reach MinIO, as if the store did not know it.
        self.ignored_header = None
        self.closes_connections = False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """A client that hangs up is part of the tests."""

    def count(self, *parts):
        return sum(all(part in request for part in parts) for request in self.requests)

    def forget(self):
        for seen in (self.requests, self.headers, self.connections):
            seen.clear()

    def sent(self, header, *parts):
        """That header, or None, of each request with all these parts."""
        pairs = zip(self.requests, self.headers, strict=True)
        return [headers[header] for request, headers in pairs if all(part in request for part in parts)]

    def inject(self, fault, *parts, times=10**9):
        left = iter(range(times))
        self.fault = lambda request: (
            fault if all(p in request for p in parts) and next(left, None) is not None else None
        )
