"""Installs other MCP servers, each in an environment and a home of its own, with their telemetry off."""

import json
import os
import shutil
import subprocess
import sys

_QUIET = dict.fromkeys(("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "DO_NOT_TRACK", "HF_HUB_OFFLINE"), "1")
_QUIET |= {"AWS_EC2_METADATA_DISABLED": "true", "FASTMCP_CHECK_FOR_UPDATES": "off"}


def installed(environment, program, *requirements):
    if not (environment / "bin" / program).exists():
        python = shutil.which("python3.12") or sys.exit("The peers need a python3.12 that can load SQLite extensions.")
        subprocess.run([python, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin/pip", "install", "-q", *requirements], check=True)
    return environment / "bin" / program


def environment_in(home):
    home.mkdir(parents=True, exist_ok=True)
    return _QUIET | {"HOME": str(home), "PATH": os.environ["PATH"]}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


class Wren:
    def __init__(self, folder, home):
        self.program = installed(folder / "wren", "wren", "wrenai[trino,mcp,memory-onnx]==0.17.0", "tokenizers<1")
        self.environment = environment_in(home)
        self.project = home / "project"

    def set_up(self, models, connection):
        about = {"schema_version": 5, "name": "peer", "catalog": "wren", "schema": "public", "data_source": "trino"}
        write(self.project / "wren_project.yml", json.dumps(about))
        for name, model in models.items():
            write(self.project / f"models/{name}/metadata.yml", json.dumps({"name": name, **model}))
        write(self.project / "profile.json", json.dumps({"datasource": "trino", "host": "127.0.0.1", **connection}))
        self.run("profile", "add", "peer", "--from-file", "profile.json", "--activate", "--no-validate")
        self.run("context", "build")

    def run(self, *words):
        command = [self.program, *words]
        subprocess.run(command, env=self.environment, cwd=self.project, check=True, stdout=subprocess.DEVNULL)
