"""Images from recipes. Those that need a network are in tests/network."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandpen import ImageError, SandpenError
from support.archives import layered, programs, tar
from support.server import wait_until

LONG = "/opt/" + "é" * 100 + "/" + "n" * 200
CAPABILITY = "bytes.fromhex('01000002' + '00040000' + '00' * 12)"
PREPARE = f"""
mkdir -p {LONG}; echo deep >{LONG}/file; ln -s {LONG}/file /opt/link; ln {LONG}/file /opt/hard
mkfifo /opt/fifo; touch -d 2001-02-03 /opt/old "/opt/$(printf 'odd\\377\\nname')"
chown 1234:4321 /opt/old; chmod 2640 /opt/old; rm /usr/bin/tac; echo x >/dev/shm/passing
python3 -c "import os; os.setxattr('/usr/bin/nl', 'security.capability', {CAPABILITY})"
echo made >/workspace/made
"""
SURVEY = "find /opt /usr/bin/su* -printf '%p %y %m %U %G %n %s %l %TF\\n' | grep -av ' d ' | sort"


@pytest.fixture
def tiny(import_bytes, name):
    """A base that is quick to copy."""
    return import_bytes(
        tar(*programs(cat="cat", sh="dash", sleep="sleep")), called=f"{name}-base"
    ).name


def test_an_image_is_exactly_what_its_commands_left(client, new_sandbox, name):
    log = []
    client.images.build(name, base="minimal", commands=[PREPARE, SURVEY], on_log=log.append)
    for isolation in {"container", os.environ["SANDPEN_ISOLATION"]}:
        sandbox = new_sandbox(image=name, isolation=isolation)
        assert sandbox.exec(SURVEY).stdout.splitlines() == log
        checks = (
            "cat /opt/link; stat -c %U made; sudo id -u; ls /dev/shm; command -v tac; python3 -c "
            "\"import os; print(os.getxattr('/usr/bin/nl', 'security.capability') == "
            f'{CAPABILITY})"'
        )
        assert sandbox.exec(checks).stdout.split() == ["deep", "user", "0", "True"]
    assert any("/opt/old f 2640 1234 4321" in line for line in log)


def test_files_and_variables_are_baked_in_and_inherited(client, new_sandbox, name, tiny, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/tool").write_text("#!/bin/sh\necho $GREETING $WHO")
    (tmp_path / "app/tool").chmod(0o755)
    (tmp_path / "note").write_text("note")
    files = {"/opt/app": tmp_path / "app", "/workspace/notes/a": tmp_path / "note"}
    env = {"GREETING": "hello", "WHO": "base", "PATH": "/opt/app:$PATH"}
    client.images.build(name, base=tiny, files=files, env=env, commands=["tool >/during"])
    client.images.build(f"{name}-2", base=name, env={"WHO": "child"})
    client.images.remove(name)
    sandbox = new_sandbox(image=f"{name}-2", env={"GREETING": "hi"})
    ran = sandbox.exec("cat /during; tool; echo s >>notes/a; cat notes/a")
    assert ran.stdout == "hello base\nhi child\nnotes\n"


def test_a_base_with_no_shell_can_take_files(client, new_sandbox, import_bytes, name, tmp_path):
    import_bytes(layered().as_oci_archive())
    (tmp_path / "note").write_text("note")
    client.images.build(name, base=name, files={"/note": tmp_path / "note"})
    assert new_sandbox(image=name).exec(["cat", "/note", "/etc/motd"]).stdout == "notenew"


def test_only_a_change_causes_a_new_build(client, name, tiny, tmp_path):
    note = tmp_path / "note"
    note.write_text("1")

    def build(**changes):
        steps = []
        recipe = {"base": tiny, "files": {"/note": note}, "commands": ["true"]} | changes
        image = client.images.build(name, **recipe, on_step=steps.append)
        return image.id if steps else f"cached {image.id}"

    with ThreadPoolExecutor() as threads:
        together = sorted(threads.map(lambda _: build(), range(3)), key=len)
    assert together[1:] == [f"cached {together[0]}"] * 2
    os.utime(note, (1, 1))
    assert build() == together[1]
    changes = (
        lambda: note.write_text("2"),
        lambda: note.chmod(0o600),
        lambda: client.images.build(tiny, base=tiny, env={"A": "1"}),
    )
    for change in changes:
        change()
        assert "cached" not in build()
    for change in ({"force": True}, {"env": {"B": "1"}}, {"commands": [":"]}):
        assert "cached" not in build(**change)


def test_the_log_is_streamed_and_a_failure_keeps_the_old_image(client, name, tiny):
    old = client.images.build(name, base=tiny, commands=["true"])
    with pytest.raises(ImageError, match="Command 2 of 2 failed with exit code 3: because"):
        client.images.build(name, base=tiny, commands=["true", "echo because >&2; (exit 3); true"])
    with pytest.raises(ImageError, match="has no apt"):
        client.images.build(name, base=tiny, apt=["jq"])
    with pytest.raises(ImageError, match="lease ended"):
        client.images.build(name, base=tiny, commands=["sleep 600"], timeout_seconds=1)

    def leave(line):
        raise KeyboardInterrupt(line)

    with pytest.raises(KeyboardInterrupt, match="early"):
        client.images.build(name, base=tiny, commands=["echo early; sleep 600"], on_log=leave)
    wait_until(
        lambda: all(not image.used_by for image in client.images.list() if image.name == tiny),
        "the build has ended",
    )
    assert old in client.images.list()


def test_a_sparse_file_cannot_outgrow_the_limit(server, client, name):
    before = set(server.home.glob("user-images/*"))
    with pytest.raises(SandpenError, match="larger than 150 MiB"):
        client.images.build(name, base="minimal", commands=["truncate -s 1T /a"], disk_mib=150)
    assert set(server.home.glob("user-images/*")) == before


@pytest.mark.parametrize("moment", ["Command 1", "Saving the image"])
def test_a_build_that_a_crash_cut_off_leaves_nothing(start_server, moment):
    server = start_server()
    commands = ["sleep 600" if moment == "Command 1" else "true"]

    def crash(step):
        if step.startswith(moment):
            saving = moment.startswith("Saving")
            wait_until(
                lambda: not saving or list(server.home.glob("user-images/*/*/etc")), "it is saved"
            )
            server.stop(signal.SIGKILL)

    with server.client() as client:
        with pytest.raises(SandpenError):
            client.images.build("cut", base="minimal", commands=commands, on_step=crash)
        server.start()
        assert client.sandboxes.list() == []
        assert [image.name for image in client.images.list()] == ["default", "minimal"]
        assert list(server.home.glob("user-images/*")) == []


@pytest.mark.parametrize(
    ("called", "recipe", "cause"),
    [
        ("minimal", {"pip": ["a"]}, "Sandpen's own"),
        ("a b", {"pip": ["a"]}, "cannot be the name"),
        ("a", {"pip": [""]}, "Item 1 of pip"),
        ("a", {"commands": ["true", 7]}, "Item 2 of commands"),
        ("a", {"pip": ["a"] * 1001}, "1000 items"),
        ("a", {"env": {"A": 1}}, "must be a string"),
        ("a", {"files": {"relative": __file__}}, "absolute path"),
        ("a", {"base": "absent"}, 'no image named "absent"'),
        ("a", {}, "give a recipe"),
    ],
)
def test_a_mistake_is_named_before_anything_starts(client, called, recipe, cause):
    steps = []
    with pytest.raises(SandpenError) as raised:
        client.images.build(called, **recipe, on_step=steps.append)
    assert cause in raised.value.message + raised.value.hint
    assert steps == []


RECIPE = """\
# A comment
base: {base}
env:
  VERSION: 3.10
  COUNTRY: no
pip:
files:
  /opt/a note: notes/é
commands:
  - |
    echo "first: $VERSION" >/said
    echo $COUNTRY >>/said
"""


def test_a_recipe_file_means_the_same_however_it_was_saved(cli, name, tiny, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/é").write_text("note")
    file, text = tmp_path / "recipe.yaml", RECIPE.format(base=tiny)
    file.write_text(text)
    assert "Command 1 of 1" in cli("image", "build", name, file, check=True).stderr
    ran = cli("run", "--image", name, "cat", "/said", "/opt/a note")
    assert ran.stdout == "first: 3.10\nno\nnote"
    for saved in (text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16")):
        file.write_bytes(saved)
        assert "Nothing has changed" in cli("image", "build", name, file, check=True).stderr


def test_a_recipe_in_json_keeps_every_character(cli, name, tiny, tmp_path):
    value = 'é \N{ROCKET} \\ud83d "/"'
    (tmp_path / "recipe").write_text(json.dumps({"base": tiny, "env": {"A": value}}, indent="\t"))
    cli("image", "build", name, tmp_path / "recipe", check=True)
    assert cli("run", "--image", name, "-c", 'printf %s "$A"').stdout == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a recipe"),
        ("FROM ubuntu\nRUN true\n", "line 1: this is not a recipe"),
        ("base: minimal\npips: [a]\n", 'line 2: a recipe has no part named "pips"'),
        ("pip: a b\n", "pip must be a list"),
        ("pip: [a]\npip: [b]\n", "line 2: pip is given twice"),
        ("pip:\n\t- a\n", "not tabs"),
        ("commands:\n  - echo a: b\n", "line 2: commands can hold only text"),
        ("commands:\n  - ! false\n", "Put quotes"),
        ("pip: " + "[" * 100_000, "can hold only text"),
        ("env: {A: 1, A: 2}\n", "env has A twice"),
        ("files: {/a: absent}\n", '"absent", cannot be read'),
        ("base: a\n---\nbase: b\n", "only one recipe"),
        ("base:\xa0minimal\n", "no-break spaces"),
        ("```yaml\nbase: a\n```\n", "lines of ```"),
        ('{"env": {"A": null}}', "env can hold only text"),
        ("base: caf\udce9\n", "UTF-8"),
    ],
    ids=range(16),
)
def test_a_mistake_in_a_recipe_file_is_named(cli, tmp_path, text, cause):
    (tmp_path / "recipe.yaml").write_text(text, errors="surrogateescape")
    refused = cli("image", "build", "never", tmp_path / "recipe.yaml")
    assert refused.returncode == 125
    assert cause in refused.stderr
