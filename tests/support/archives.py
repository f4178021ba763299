"""Images in the forms that other tools write, made from nothing but the host's own programs."""

import functools
import gzip
import hashlib
import io
import json
import re
import subprocess
import tarfile
from pathlib import Path

OCI = "application/vnd.oci.image"


def entry(name, content=b"", **fields):
    """One member of a tar file. Keywords are those of `tarfile.TarInfo`."""
    member = tarfile.TarInfo(name)
    member.size = len(content)
    for field, value in fields.items():
        setattr(member, field, value)
    return member, content


def link(name, target, kind=tarfile.SYMTYPE):
    return entry(name, type=kind, linkname=str(target))


def tar(*entries):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for member, content in entries:
            archive.addfile(member, io.BytesIO(content))
    return out.getvalue()


@functools.cache
def programs(**sources):
    """Entries for /bin/NAME, each a copy of a program of the host, with its libraries."""
    files = {f"/bin/{name}": f"/bin/{source}" for name, source in sources.items()}
    needs = subprocess.check_output(["ldd", *files.values()], text=True)
    files |= {path: path for path in re.findall(r"(/\S+) \(0x", needs)}
    return [entry(at[1:], Path(source).read_bytes(), mode=0o755) for at, source in files.items()]


def digest(blob):
    return f"sha256:{hashlib.sha256(blob).hexdigest()}"


class OciImage:
    """`layers` are tar files, lowest first."""

    def __init__(self, *layers, env=(), architecture=None, compression="gzip"):
        native = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
        self.layers, self.blobs = layers, {}
        self.config = json.dumps(
            {
                "architecture": architecture or native,
                "os": "linux",
                "config": {"Env": list(env), "Entrypoint": ["/bin/false"]},
                "rootfs": {"type": "layers", "diff_ids": [digest(layer) for layer in layers]},
            }
        ).encode()
        squeeze = {"gzip": gzip.compress, "zstd": _zstd}[compression]
        self.manifest = json.dumps(
            {
                "schemaVersion": 2,
                "mediaType": f"{OCI}.manifest.v1+json",
                "config": self._add(self.config, "config.v1+json"),
                "layers": [self._add(squeeze(x), f"layer.v1.tar+{compression}") for x in layers],
            }
        ).encode()

    def _add(self, blob, kind):
        self.blobs[digest(blob)] = blob
        return {"mediaType": f"{OCI}.{kind}", "digest": digest(blob), "size": len(blob)}

    def as_oci_archive(self):
        index = {"schemaVersion": 2, "manifests": [self._add(self.manifest, "manifest.v1+json")]}
        return tar(
            entry("oci-layout", b'{"imageLayoutVersion": "1.0.0"}'),
            entry("index.json", json.dumps(index).encode()),
            *(entry(f"blobs/{name.replace(':', '/')}", blob) for name, blob in self.blobs.items()),
        )

    def as_docker_archive(self):
        layers = {f"{number}/layer.tar": layer for number, layer in enumerate(self.layers)}
        manifest = [{"Config": "config.json", "RepoTags": ["saved:1"], "Layers": list(layers)}]
        return tar(
            entry("manifest.json", json.dumps(manifest).encode()),
            entry("config.json", self.config),
            *(entry(name, layer) for name, layer in layers.items()),
        )

    def push(self, http, repository, tag):
        """`http` is an httpx client of a registry."""
        for name, blob in self.blobs.items():
            place = http.post(f"/v2/{repository}/blobs/uploads/").headers["Location"]
            http.put(f"{place}&digest={name}", content=blob).raise_for_status()
        headers = {"Content-Type": f"{OCI}.manifest.v1+json"}
        path = f"/v2/{repository}/manifests/{tag}"
        http.put(path, content=self.manifest, headers=headers).raise_for_status()


def _zstd(data):
    """A frame of uncompressed blocks (RFC 8878), which needs no library."""
    frame, step = bytearray(b"\x28\xb5\x2f\xfd\x00\x38"), 1 << 17
    for at in range(0, len(data), step):
        block = data[at : at + step]
        frame += (len(block) << 3 | (at + step >= len(data))).to_bytes(3, "little") + block
    return bytes(frame)


def layered(**options):
    """An image with `cat` and `env`, and no shell. Its second layer replaces and removes files."""
    base = tar(
        *programs(cat="cat", env="env"),
        entry("etc/motd", b"old"),
        entry("etc/gone", b"x"),
        entry("opaque/hidden", b"x"),
        entry("dev/mem", type=tarfile.CHRTYPE, devmajor=1, devminor=1),
    )
    top = tar(entry("etc/motd", b"new"), entry("etc/.wh.gone"), entry("opaque/.wh..wh..opq"))
    return OciImage(base, top, env=["PATH=/bin", "FROM_IMAGE=a=b"], **options)
