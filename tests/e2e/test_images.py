"""What the two images hold, and what they must not."""

import os
import re
import secrets
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support.server import IMAGES, REPOSITORY

BUILDER = REPOSITORY / "images/sandpen-build-image"
PUBLIC_HOST = re.compile(r"(^|\.)(debian\.org|ubuntu\.com)$")


@pytest.fixture(scope="module")
def default(client):
    with client.sandboxes.create() as sandbox:
        yield sandbox


@pytest.mark.parametrize(
    ("command", "output"),
    [
        (". /etc/os-release; echo $ID", "debian"),
        ("python -c 'import sys; print(sys.version_info >= (3, 12))'", "True"),
        (
            "python -c 'import numpy, scipy.stats, pandas, seaborn; print(numpy.ones(3).sum())'",
            "3.0",
        ),
        ("ipython -c 'print(6 * 7)' | tail -c 3", "42"),
        ("echo 'def test(): pass' >test_a.py; pytest -q | grep -o '1 passed'", "1 passed"),
        ("node -p 'parseInt(process.versions.node) >= 20'", "true"),
        ("mkdir js; cd js; npm init -y >/dev/null; ls", "package.json"),
        ("bun -e 'const n: number = 42; console.log(`${n}`)'", "42"),
        ("git init -q repository; git -C repository rev-parse --is-inside-work-tree", "true"),
        ("echo 'int main() { __builtin_puts(\"C\"); }' | gcc -xc - && ./a.out", "C"),
        ("echo local >page; curl -s file:///workspace/page", "local"),
    ],
)
def test_the_default_image_has_working_tools(default, command, output):
    assert default.exec(command, check=True).stdout.strip() == output


def test_pip_installs_for_the_user_with_no_flags(default):
    default.files.write("package/hello.py", "print('hello')")
    default.files.write("package/hello-1.dist-info/METADATA", "Name: hello\nVersion: 1\n")
    default.files.write("package/hello-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    default.files.write("package/hello-1.dist-info/RECORD", "")
    default.exec("zip -qr ../hello-1-py3-none-any.whl .", cwd="package", check=True)
    default.exec("pip install --no-index hello-1-py3-none-any.whl", check=True)
    assert default.exec("python -m hello", cwd="/").stdout == "hello\n"


@pytest.mark.parametrize("image", ["default", "minimal"])
def test_both_images_have_a_user_with_sudo_and_utf_8(new_sandbox, image):
    result = new_sandbox(image=image).exec("id -un; sudo id -u; locale charmap; printf é | wc -m")
    assert (result.stdout.split(), result.stderr) == (["user", "0", "UTF-8", "1"], "")


def test_non_latin_labels_have_glyphs_even_under_a_theme(default):
    code = """if True:
        import matplotlib.pyplot as plt, seaborn, sys, warnings
        seaborn.set_theme()
        for label in sys.argv[1:]:
            with warnings.catch_warnings(record=True) as caught:
                plt.title(label)
                plt.savefig("chart.png")
            print(any("missing from" in str(each.message) for each in caught))
    """
    labels = "销售额 売上です 매출 Выручка Έσοδα مبيعات מכירות बिक्री ยอดขาย"
    # The control is a character that no font has.
    result = default.exec(["python3", "-c", code, labels, "\U0010fffd"], check=True)
    assert result.stdout.split() == ["False", "True"]


def files_holding(texts, *folders):
    patterns = "\n".join(texts)
    command = ["grep", "-rlF", "--devices=skip", "--file=-", *folders]
    return subprocess.run(command, input=patterns, capture_output=True, text=True).stdout.split()


def private_addresses():
    """The mirrors and proxies in the host's settings for apt and npm."""
    files = [*Path("/etc/apt").rglob("*"), Path.home() / ".npmrc", Path("/etc/npmrc")]
    lines = [
        line
        for file in files
        if file.is_file()
        for line in file.read_text(errors="replace").splitlines()
    ]
    lines += [value for name, value in os.environ.items() if re.search("(?i)_proxy|^npm_", name)]
    urls = [url for line in lines for url in re.findall(r"^[^#]*?(https?://[^\s\"';]+)", line)]
    parts = [urlsplit(url) for url in urls]
    return {f"//{each.netloc}" for each in parts if not PUBLIC_HOST.search(each.hostname or "")}


@pytest.mark.parametrize("image", ["default", "minimal"])
def test_no_address_of_the_host_s_mirrors_is_in_the_settings_or_logs(client, image):
    addresses = private_addresses()
    if not addresses:
        pytest.skip("this host uses no private mirror or proxy")
    client.images.build(image)
    root = IMAGES / image / "rootfs"
    folders = [
        root / name for name in ("etc", "home", "root", "run", "tmp", "usr/local/etc", "var")
    ]
    assert files_holding(["VERSION_CODENAME", "user:x:1000"], *folders)
    assert files_holding(addresses, *folders) == []


@pytest.mark.slow
def test_a_secret_in_the_host_s_apt_settings_is_scrubbed(programs, tmp_path):
    secret = secrets.token_hex(16)
    settings = tmp_path / "apt.conf"
    inherited = Path(os.environ.get("APT_CONFIG") or os.devnull).read_text()
    # The build never uses FTP, so the setting is carried along but not acted on.
    settings.write_text(f'{inherited}\nAcquire::ftp::Passwd "{secret}";\n')
    env = {**os.environ, "APT_CONFIG": str(settings)}
    root = tmp_path / "root"

    def builder(commands):
        subprocess.run(
            ["bash", "-c", f'source "$0"; {commands}', BUILDER, root], env=env, check=True
        )

    try:
        builder('scrub() { :; }; main minimal "$1"')
        assert files_holding([secret], root), "the control: without scrubbing, the secret stays"
        builder('scrub "$1"')
        assert files_holding([secret], root) == []
    finally:
        subprocess.run(["rm", "-rf", "--one-file-system", root], check=True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["huge", "{}/new"], "no image named"),
        (["minimal", "new"], "Usage"),
        (["minimal", "{}"], "new folder"),
    ],
)
def test_the_builder_refuses_bad_arguments_and_removes_nothing(
    programs, tmp_path, arguments, cause
):
    (tmp_path / "precious").touch()
    command = [BUILDER, *(each.format(tmp_path) for each in arguments)]
    refused = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert refused.returncode == 1 and cause in refused.stderr
    assert os.listdir(tmp_path) == ["precious"]
