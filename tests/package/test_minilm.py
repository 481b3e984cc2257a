"""The published all-MiniLM-L6-v2, from Hugging Face's cache, through every interface."""

import shutil

import pytest
from user import ENVIRONMENT, ROOT, shell, snippets

EXAMPLES = ROOT / "examples"
HERE = ROOT / "tests/package/minilm"


@pytest.fixture(scope="module")
def user(from_wheel):
    shell(f"venv/bin/pip install -r '{EXAMPLES}/requirements.txt'", from_wheel)
    return from_wheel


def test_the_search_example_finds_the_right_sentence(user, driver):
    shutil.copy(EXAMPLES / "semantic_search.py", user)
    ranked = shell(
        "venv/bin/python semantic_search.py 'How do I make bread?' 2>log || cat log", user, **driver
    )
    assert "Knead the dough" in ranked.splitlines()[0], ranked


def test_the_tutorial_and_the_readme_run(user, driver, tmp_path):
    (tmp_path / "readme.py").write_text(snippets("../README.md", "python")[0])
    script = "\n".join([f". '{user}/venv/bin/activate'", "python readme.py", *snippets("tutorial.md", "sh")])
    output = shell(script, tmp_path, **driver)
    for words in ("wgops has every operator", "1 passed, 0 failed", "wall", "first result"):
        assert words in output


def test_padded_sentences_agree_with_onnx_runtime(user, home, driver, tmp_path):
    build = f"cmake -S '{HERE}' -B . -DCMAKE_PREFIX_PATH='{home}/wgops'; cmake --build ."
    shell(build, tmp_path, CXX=ENVIRONMENT / "bin/g++")
    compare = f"'{user}/venv/bin/python' -B '{HERE}/compare.py' '{user}/venv/bin/wgops' ./embed"
    print(shell(compare, tmp_path, PYTHONPATH=EXAMPLES, **driver))
