"""Programs written for ONNX Runtime, on the same wheel under another version of Python."""

import shutil

import pytest
from user import MODEL, ROOT, shell, snippets

HERE = ROOT / "tests/package/clients"


@pytest.fixture(scope="module")
def user(from_git, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clients")
    script = f"""
        "$(command -v micromamba || command -v mamba || command -v conda)" env create --yes --quiet \\
            --prefix "$PWD/python" --file '{HERE}/environment.yml'
        python/bin/python -m venv venv
        venv/bin/pip install -r '{HERE}/requirements.txt' '{from_git}'/dist/*-abi3-*.whl"""
    shell(script, folder)
    return folder


def test_the_manual_s_snippets_run(user, driver):
    (user / "snippets.py").write_text("\n".join(snippets("onnx-runtime.md", "python")))
    shutil.copy(MODEL, user)
    shell("venv/bin/python -W error snippets.py", user, **driver)


@pytest.mark.parametrize(("client", "bound"), [("speak", 1e-3), ("embed", 1e-4)])
def test_a_client_gives_what_it_gives_on_onnx_runtime(user, driver, client, bound):
    report = shell(f"venv/bin/python -B '{HERE}/compare.py' {client} 2>log || cat log", user, **driver)
    assert float(report) <= bound


def test_the_speech_example_writes_a_sound(user, driver):
    shell(f"venv/bin/python -B '{ROOT}/examples/speak.py' Hello. hello.wav", user, **driver)
    sound = (user / "hello.wav").read_bytes()
    assert sound.startswith(b"RIFF")
    assert len(set(sound)) == 256
