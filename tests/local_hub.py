"""A loopback server with as much of the Hub's API as uploading and loading take."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN = "hf_local"


class LocalHub(ThreadingHTTPServer):
    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.private, self.blobs, self.refused = {}, {}, {}, set()
        self.env = {
            "HF_ENDPOINT": self.url,
            "HF_TOKEN": TOKEN,
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_OFFLINE": "0",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "NO_PROXY": "127.0.0.1",
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def commit_of(self, repo):
        return hashlib.sha1(b"".join(self.files[repo].values())).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, content, status=200, **headers):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def entries(self, repo, folder=""):
        return [
            {"type": "file", "path": name, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
            for name, content in self.server.files[repo].items()
            if name.startswith(folder)
        ]

    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        found = re.fullmatch(r"/(?:api/(?:models|datasets)/|datasets/)?([^/]+/[^/]+)(?:/(\w+)/[^/]+/?(.*))?", path)
        if not found or found[1] not in hub.files:
            return self.reply({"error": "Repository not found"}, 404, X_Error_Code="RepoNotFound")
        repo, action, name = found.groups()
        commit, files = hub.commit_of(repo), hub.files[repo]
        if action == "resolve" and name in files:
            return self.reply(files[name], ETag=f'"{hashlib.sha1(files[name]).hexdigest()}"', X_Repo_Commit=commit)
        if action == "tree" and (entries := self.entries(repo, name)):
            return self.reply(entries)
        if action in ("resolve", "tree"):
            return self.reply({"error": "Entry not found"}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
        return self.reply(
            {
                "id": repo,
                "sha": commit,
                "private": hub.private[repo],
                "siblings": [{"rfilename": each} for each in files],
            }
        )

    do_HEAD = do_GET

    def do_PUT(self):
        self.server.blobs[self.path.rsplit("/", 1)[1]] = self.body()
        self.reply({})

    def do_POST(self):
        hub, path, body = self.server, urlsplit(self.path).path, self.body()
        if path == "/api/validate-yaml":
            return self.reply({})
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self.reply({"error": "Invalid credentials"}, 401)
        if path == "/api/repos/create":
            asked = json.loads(body)
            repo = f"{asked.get('organization') or 'me'}/{asked['name']}"
            hub.files.setdefault(repo, {})
            hub.private.setdefault(repo, asked.get("private") or asked.get("visibility") == "private")
            return self.reply({"url": f"{hub.url}/{'datasets/' * (asked.get('type') == 'dataset')}{repo}"})
        if path.endswith("/objects/batch"):
            objects = [
                {**each, "actions": {"upload": {"href": f"{hub.url}/lfs/{each['oid']}"}}}
                for each in json.loads(body)["objects"]
            ]
            return self.reply({"objects": objects})
        repo, action = re.fullmatch(r"/api/\w+/([^/]+/[^/]+)/([\w-]+)/.+", path).groups()
        if action == "paths-info":
            return self.reply(
                [each for each in self.entries(repo) if each["path"].replace("/", "%2F").encode() in body]
            )
        if action == "preupload":
            names = [each["path"] for each in json.loads(body)["files"]]
            large = (".safetensors", ".parquet", ".png")
            return self.reply(
                {
                    "files": [
                        {
                            "path": name,
                            "uploadMode": "lfs" if name.endswith(large) else "regular",
                            "shouldIgnore": False,
                        }
                        for name in names
                    ]
                }
            )
        if repo in hub.refused:
            return self.reply({"error": "Storage quota exceeded"}, 400)
        for line in map(json.loads, body.splitlines()):
            value = line["value"]
            if line["key"] != "header":
                hub.files[repo][value["path"]] = (
                    hub.blobs[value["oid"]] if "oid" in value else base64.b64decode(value["content"])
                )
        prefix = "datasets/" * path.startswith("/api/datasets")
        return self.reply(
            {"commitUrl": f"{hub.url}/{prefix}{repo}/commit/{hub.commit_of(repo)}", "commitOid": hub.commit_of(repo)}
        )
