"""Packages that only slow tests need, each set installed once into a folder under .dev."""

import shutil
import subprocess
import sys

from support.server import REPOSITORY


def _installed(name, packages, install):
    folder = REPOSITORY / ".dev" / name
    receipt, wanted = folder / "receipt", "\n".join(packages)
    if not receipt.exists() or receipt.read_text() != wanted:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        install(folder)
        receipt.write_text(wanted)
    return folder


def python_with(name, *packages):
    """The interpreter of a virtual environment that holds these, and what the SDK needs."""
    packages = (*packages, "httpx", "pyyaml")

    def install(folder):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        python = folder / "bin/python"
        uv = shutil.which("uv", path=REPOSITORY / ".dev/uv/bin") or shutil.which("uv")
        pip = [sys.executable, "-m", "pip", "--python", python, "install"]
        command = [uv, "pip", "install", "--python", python] if uv else pip
        subprocess.run([*command, "--quiet", *packages], check=True)

    return _installed(name, packages, install) / "bin/python"


def node_modules_with(name, *packages):
    """A node_modules folder that holds these."""

    def install(folder):
        options = ["--no-audit", "--no-fund", "--no-update-notifier", "--prefer-offline"]
        subprocess.run(["npm", "install", "--prefix", folder, *options, *packages], check=True)

    return _installed(name, packages, install) / "node_modules"
