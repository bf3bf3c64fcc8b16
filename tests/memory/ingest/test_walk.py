import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex.memory.ingest.walk import walk


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def names(folder, **options):
    return [Path(path).relative_to(folder).as_posix() for path in walk(folder, **options).files]


def test_lists_files_in_order_and_counts_what_it_skips(tmp_path):
    make(tmp_path, dict.fromkeys(["b.md", "a/z.md", "a.md", ".env", ".hid/x", "~$a.docx", "x.log", "memory/tape"], ""))
    make(tmp_path, {".gitignore": "\ufeff*.log\r\n!\r\n"})
    os.mkfifo(tmp_path / "pipe")
    assert names(tmp_path, exclude=[tmp_path / "memory"]) == ["a.md", "b.md", "a/z.md"]
    assert walk(tmp_path).skipped == {"hidden": 4, "ignored": 1, "special": 1}


def test_links_add_nothing(tmp_path):
    make(tmp_path, {"notes/a.md": "", "private/b.md": ""})
    links = {"out": "../private", "out.md": "../private/b.md", "twice.md": "a.md", "up": ".", "loop": "loop"}
    for name, target in links.items():
        (tmp_path / "notes" / name).symlink_to(target)
    (tmp_path / "named").symlink_to("notes")
    assert names(tmp_path / "named") == ["a.md"]
    assert walk(tmp_path / "notes").skipped == {"link": 5}


@pytest.mark.parametrize("rule", ["data", "/data/", "data/*", "data/**", "*", "data/*\n!data/.gitkeep\n!src/keep.py"])
@pytest.mark.parametrize("named", ["data", "data/deep"])
def test_a_named_folder_is_not_emptied_by_the_rule_that_ignores_it(tmp_path, rule, named):
    make(tmp_path, {".git/HEAD": "", ".gitignore": f"{rule}\n*.log\n", "data/deep/a.md": "", "data/deep/b.log": ""})
    assert walk(tmp_path / named).files == [str(tmp_path / "data/deep/a.md")]


def test_a_list_of_allowed_files_is_honoured(tmp_path):
    make(tmp_path, {".gitignore": "*\n!*.md\n", "a.md": "", "b.txt": ""})
    assert names(tmp_path) == ["a.md"]


def test_a_packagers_list_of_what_to_commit_hides_nothing_outside_its_repository(tmp_path):
    make(tmp_path, {"linux/.gitignore": "*.o\n/*\n!/debian/\n", "linux/a.c": "", "linux/a.o": "", "linux/debian/b": ""})
    make(tmp_path, {"venv/.gitignore": "*", "venv/c.py": ""})
    assert names(tmp_path) == ["linux/a.c", "linux/debian/b"]
    assert names(tmp_path / "linux") == ["a.c", "debian/b"]
    make(tmp_path, {".git/HEAD": ""})
    assert names(tmp_path) == ["linux/debian/b"]


def test_an_excluded_file_is_left_out(tmp_path):
    make(tmp_path, {"a.md": "", "passphrase.txt": ""})
    assert names(tmp_path, exclude=[tmp_path / "passphrase.txt"]) == ["a.md"]


def test_rules_stop_at_a_repository(tmp_path):
    make(tmp_path, {".gitignore": "*.md", "plain/a.md": "", "repo/.git/HEAD": "", "repo/a.md": ""})
    assert names(tmp_path / "plain") == names(tmp_path / "repo") == ["a.md"]
    assert names(tmp_path) == ["repo/a.md"]


def test_a_folder_that_cannot_be_listed_is_reported(tmp_path):
    found = walk(tmp_path / "unmounted")
    assert (found.files, found.unreadable) == ([], [(tmp_path / "unmounted", "No such file or directory")])


GLOBS = ["a", "a/", "/a", "b/", "*.md", "/*.md", "a/*", "a/**", "**/b", "a/b", "a/*/", "a/**/x.md", "x.*", "*/", "[ab]"]
RULES = st.lists(st.builds("{}{}".format, st.sampled_from(["", "!"]), st.sampled_from(GLOBS)), max_size=4)


@pytest.mark.skipif(shutil.which("git") is None, reason="needs git")
@given(outer=RULES, inner=RULES)
def test_agrees_with_git(outer, inner):
    folders = ["", "a/", "b/", "a/a/", "a/b/", "b/a/", "a/b/a/"]
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        make(root, {folder + name: "" for folder in folders for name in ("x.md", "y.txt")})
        make(root, {".gitignore": "\n".join(outer), "a/.gitignore": "\n".join(inner)})
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        subprocess.run(["git", "init", "-q", "--template="], cwd=root, env=environment, check=True)
        command = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore"]
        listed = subprocess.check_output(command, cwd=root, env=environment, text=True).split()
        assert set(names(root)) == {name for name in listed if not name.endswith(".gitignore")}
