"""Writes down up to 30 seconds of English speech, with whisper-tiny on the GPU.

pip install -r requirements-speech.txt
python transcribe.py speech.wav

The first run exports the encoder and the decoder from PyTorch into the folder whisper-tiny.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.io import wavfile
from scipy.signal import resample_poly
from transformers import WhisperForConditionalGeneration, WhisperProcessor

import wgops

REPOSITORY = "openai/whisper-tiny"
FOLDER = Path("whisper-tiny")
RATE = 16000
LONGEST = 448  # tokens; the decoder has no more positions
START = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]


class NextToken(torch.nn.Module):  # type: ignore[misc]
    """The decoder, and the choice of the likeliest token, so that only an id leaves the GPU."""

    def __init__(self, whisper: WhisperForConditionalGeneration) -> None:
        super().__init__()
        self.whisper = whisper

    def forward(self, tokens: torch.Tensor, sound: torch.Tensor) -> torch.Tensor:
        states = self.whisper.model.decoder(tokens, encoder_hidden_states=sound, use_cache=False)[0]
        return self.whisper.proj_out(states[:, -1]).argmax(-1)


def export() -> None:
    whisper = WhisperForConditionalGeneration.from_pretrained(REPOSITORY).eval()
    features = torch.zeros(1, whisper.config.num_mel_bins, 3000)
    sound = torch.zeros(1, 1500, whisper.config.d_model)
    FOLDER.mkdir(exist_ok=True)
    torch.onnx.export(
        whisper.model.encoder,
        (features,),
        FOLDER / "encoder.onnx",
        input_names=["features"],
        output_names=["sound"],
        verbose=False,
    )
    torch.onnx.export(
        NextToken(whisper).eval(),
        (torch.zeros(1, len(START), dtype=torch.int64), sound),
        FOLDER / "decoder.onnx",
        output_names=["next"],
        dynamic_shapes={"tokens": {1: torch.export.Dim("length", max=LONGEST)}, "sound": None},
        verbose=False,
    )


def read_sound(path: Path) -> NDArray[np.float64]:
    """One channel at Whisper's rate, as loud as it can be."""
    rate, samples = wavfile.read(path)
    mono = samples.reshape(len(samples), -1).mean(axis=1)
    mono -= mono.mean()
    return np.asarray(resample_poly(mono / (np.abs(mono).max() or 1), RATE, rate))


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints what is said in the first 30 seconds of a WAV file.")
    parser.add_argument("file", type=Path)
    samples = read_sound(parser.parse_args().file)

    if not (FOLDER / "decoder.onnx").exists():
        export()
    processor = WhisperProcessor.from_pretrained(REPOSITORY)
    encoder, decoder = wgops.Model(FOLDER / "encoder.onnx"), wgops.Model(FOLDER / "decoder.onnx")

    features = processor.feature_extractor(samples, sampling_rate=RATE, return_tensors="np").input_features
    sound = encoder.run(features=features)["sound"]
    tokens = processor.tokenizer.convert_tokens_to_ids(START)
    while tokens[-1] != processor.tokenizer.eos_token_id and len(tokens) < LONGEST:
        tokens.append(np.asarray(decoder.run(tokens=[tokens], sound=sound)["next"]).item())
    print(
        processor.tokenizer.decode(
            tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
        ).strip()
    )


if __name__ == "__main__":
    main()
