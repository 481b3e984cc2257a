"""Speaks a sentence into a WAV file, with a Piper voice on the GPU.

pip install -r requirements-speech.txt
python speak.py "The weather is lovely today." speech.wav
"""

import argparse
import json
import wave
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from piper.phoneme_ids import phonemes_to_ids
from piper.phonemize_espeak import EspeakPhonemizer

import wgops

REPOSITORY = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def main() -> None:
    parser = argparse.ArgumentParser(description="Speaks English text into a WAV file.")
    parser.add_argument("text")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    voice = json.loads(Path(hf_hub_download(REPOSITORY, VOICE + ".json")).read_text())
    model = wgops.Model(f"hf://{REPOSITORY}/{VOICE}")
    scales = [voice["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")]

    sentences = []
    for phonemes in EspeakPhonemizer().phonemize(voice["espeak"]["voice"], arguments.text):
        ids = phonemes_to_ids(phonemes, voice["phoneme_id_map"])
        sound = model.run(input=[ids], input_lengths=[len(ids)], scales=scales)["output"]
        sentences.append(np.asarray(sound).ravel())
    if not sentences:
        parser.error("the text has nothing to say")

    with wave.open(str(arguments.output), "wb") as file:
        file.setparams((1, 2, voice["audio"]["sample_rate"], 0, "NONE", ""))
        file.writeframes((np.concatenate(sentences).clip(-1, 1) * 32767).astype("<i2").tobytes())


if __name__ == "__main__":
    main()
