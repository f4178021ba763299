import gzip
import io
import os

import httpx
from common import eventually, fails, minimal

from e2b import FileType, NotFoundException


def contents():
    with minimal() as sbx:
        data = os.urandom(3_000_000)
        assert sbx.files.write("a/b.bin", data).path == "/home/user/a/b.bin"
        assert sbx.files.read("~/a/b.bin", format="bytes") == data
        sbx.files.write("packed", io.BytesIO(data + bytes(500_000)), gzip=True)
        assert sbx.files.read("packed", format="bytes") == data + bytes(500_000)
        names = ['/new/"quoted"; é.txt', "/new/back\\slash", "/new/empty"]
        texts = ["\r\n--", "two\r\n", ""]
        written = sbx.files.write_files(
            [{"path": n, "data": t} for n, t in zip(names, texts, strict=True)]
        )
        assert [each.path for each in written] == names
        assert [sbx.files.read(name) for name in names] == texts
        assert sbx.files.get_info("/new").owner == "user"
        with fails("missing", NotFoundException):
            sbx.files.read("missing")


def entries():
    with minimal() as sbx:
        assert sbx.files.make_dir("a/b") and not sbx.files.make_dir("a/b")
        sbx.files.write("a/b/c", "text", user="user", metadata={"author": "me=you"})
        sbx.commands.run("ln -s b/c a/link")
        folder, file, link = sbx.files.list("a", depth=2)
        assert (folder.type, folder.permissions) == (FileType.DIR, "drwxr-xr-x")
        assert (file.size, file.group, file.metadata) == (4, "user", {"author": "me=you"})
        assert link.symlink_target == "/home/user/a/b/c"
        assert sbx.files.rename("a/b/c", "d").metadata == {"author": "me=you"}
        assert not sbx.files.write("d", "other").metadata
        assert sbx.files.get_info(sbx.files.write("e", "", user="root").path).owner == "root"
        with fails("empty"):
            sbx.files.remove("")
        sbx.files.remove("a")
        assert not sbx.files.exists("a")


def watching():
    with minimal() as sbx:
        sbx.files.make_dir("a/b")
        watch, seen = sbx.files.watch_dir("a", recursive=True), []
        sbx.files.write("a/b/c", "text")
        eventually(lambda: seen.extend(watch.get_new_events()) or len(seen) >= 2)
        sbx.files.remove("a/b/c")
        eventually(lambda: seen.extend(watch.get_new_events()) or seen[-1].type.value == "remove")
        assert [(each.type.value, each.name) for each in seen[:2]] == [
            ("create", "b/c"),
            ("write", "b/c"),
        ]
        watch.stop()
        with fails("32 polled watches"):
            for _ in range(33):
                sbx.files.watch_dir("a")


def signed_urls():
    with minimal() as other, minimal() as sbx:
        other.files.write("page.html", "the other's")
        upload, download = sbx.upload_url("page.html"), sbx.download_url("page.html")
        assert httpx.post(upload, files={"file": ("elsewhere", "<script>")}).status_code == 200
        page = httpx.get(download)
        assert (page.text, page.headers["Content-Type"]) == ("<script>", "application/octet-stream")
        assert page.headers["Content-Disposition"].startswith("attachment")
        for changed in (
            upload,
            download.replace("page.html", "other.html"),
            download + "&username=root",
            download.split("&signature")[0],
            sbx.download_url("page.html", use_signature_expiration=-10),
        ):
            assert httpx.get(changed).status_code == 401, changed
        assert httpx.post(download, content="changed").status_code == 401
    assert httpx.get(download).status_code == 401


def broken_uploads_change_nothing():
    with minimal() as sbx:
        sbx.files.write("kept", "as it was")
        form = {"Content-Type": "multipart/form-data; boundary=b"}
        part = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n'
        for headers, body in [
            (form, part + b"cut short" * 100),
            (form, b"--b\r\n" + b"x" * 20000),
            (form, b"--b--"),
            ({"Content-Type": "multipart/form-data"}, part),
            ({"Content-Encoding": "gzip"}, gzip.compress(b"text" * 100)[:-4]),
            ({"Content-Encoding": "gzip"}, b"not gzip"),
            ({"Content-Encoding": "br"}, b"text"),
        ]:
            answer = httpx.post(sbx.upload_url("kept"), headers=headers, content=body)
            assert answer.json()["code"] == answer.status_code in (400, 413), answer.text
        assert sbx.files.read("kept") == "as it was"
