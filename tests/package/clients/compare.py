"""Runs a client on each runtime, in a process of its own, and prints the largest difference."""

import multiprocessing
import sys
from importlib import import_module

import numpy as np


def speak():
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", name + end) for end in ("", ".json")))
    (sentence,) = voice.synthesize("Good day.", SynthesisConfig(noise_scale=0, noise_w_scale=0))
    return voice.session, sentence.audio_float_array


def embed():
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = "Xenova/all-MiniLM-L6-v2"
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 384)
    model = TextEmbedding(name, cache_dir="fastembed")
    return model.model.model, np.array(list(model.embed(["How do I make bread?", "Knead the dough well."])))


def run(client, runtime):
    ort = sys.modules["onnxruntime"] = import_module(runtime)
    session, result = {"speak": speak, "embed": embed}[client]()
    assert type(session) is ort.InferenceSession
    return result


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        ours, theirs = (pool.apply(run, [sys.argv[1], runtime]) for runtime in ("wgops.ort", "onnxruntime"))
    print(np.abs(ours - theirs).max() / np.abs(theirs).max())
