"""A location may name any file. Only those that the user has allowed are read."""

import os

import pytest

from memlab.errors import InputError
from memlab.widgets.session.source_files import MAX_SOURCE_BYTES, SourceFiles


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project" / "nets").mkdir(parents=True)
    (folder / "model.py").write_bytes("\ufeffa = 'é'\r\nb = 2\r\n".encode())
    (tmp_path / "project-notes").mkdir()
    for name in ("private.py", "project-notes/private.py"):
        (tmp_path / name).write_text("private")
    return folder.parent


@pytest.mark.parametrize(
    "name",
    [
        "nets/model.py",
        "nets/../nets/model.py",
        "{}/nets/model.py",
        "/no/such/nets/model.py",
        r"C:\x\nets\model.py",
    ],
)
def test_a_file_under_the_folder_is_read(project, name):
    assert SourceFiles((), str(project)).read(name.format(project)).lines == ("a = 'é'", "b = 2")


@pytest.mark.parametrize(
    "name", ["../private.py", "{}/../private.py", "{}-notes/private.py", "link.py", "up/private.py"]
)
def test_a_file_outside_it_is_read_only_once_it_is_given(project, name):
    (project / "link.py").symlink_to(project.parent / "private.py")
    (project / "up").symlink_to(project.parent)
    file = SourceFiles((), str(project)).read(name.format(project))
    assert not file.lines and "outside the input's folder" in file.problem
    assert SourceFiles(project.parent, str(project)).read(name.format(project)).lines == ("private",)


def test_a_given_file_allows_no_other_and_stands_in_for_no_other(project):
    files = SourceFiles([project.parent / "private.py"], None)
    assert files.read("elsewhere/private.py").lines == ("private",)
    assert not files.read(str(project / "nets/model.py")).lines
    assert not files.read(f"{project}-notes/private.py").lines


def test_what_is_no_small_text_file_is_refused(project):
    os.mkfifo(project / "pipe")
    (project / "loop").symlink_to("loop")
    (project / "large").write_bytes(b"x" * (MAX_SOURCE_BYTES + 1))
    (project / "binary").write_bytes(b"\0\1")
    problems = {"pipe": "regular", "nets": "regular", "large": "limit", "binary": "UTF-8"}
    problems |= dict.fromkeys(["loop", "a\0b", "x" * 5000, "absent.py"], "not found")
    for name, words in problems.items():
        assert words in SourceFiles((), str(project)).read(name).problem


def test_a_mistyped_source_is_an_error(project):
    with pytest.raises(InputError, match="no source file or folder"):
        SourceFiles(project / "modle.py", None)
