"""Classifies a picture with ResNet-18 on the GPU, and shows PyTorch's answer beside it.

pip install -r requirements-vision.txt
python classify_image.py photo.jpg
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image, ImageOps
from timm.data import ImageNetInfo, create_transform, resolve_data_config

import wgops

NAME = "resnet18.a1_in1k"


def main() -> None:
    parser = argparse.ArgumentParser(description="Gives a picture's five likeliest ImageNet classes.")
    parser.add_argument("picture", type=Path)
    picture = ImageOps.exif_transpose(Image.open(parser.parse_args().picture)).convert("RGB")

    network = timm.create_model(NAME, pretrained=True).eval()
    recipe = resolve_data_config(model=network)
    example = torch.zeros(1, *recipe["input_size"])
    exported = torch.onnx.export(
        network, (example,), input_names=["x"], output_names=["logits"], verbose=False
    )
    model = wgops.Model(exported.model_proto.SerializeToString())

    side = recipe["input_size"][-1]
    x = wgops.preprocess_image(
        picture,
        resize_size=int(side / recipe["crop_pct"]),
        crop_size=side,
        interpolation=recipe["interpolation"],
        mean=recipe["mean"],
        std=recipe["std"],
    )
    ours = np.asarray(wgops.call("Softmax", model.run(x=x)["logits"]))[0]
    with torch.no_grad():
        theirs = network(create_transform(**recipe)(picture)[None]).softmax(-1)[0].numpy()

    best = np.argsort(-ours)[:5]
    classes = ImageNetInfo()
    print(" wgops  PyTorch")
    for index in best:
        print(f"{ours[index]:6.2%}  {theirs[index]:7.2%}  {classes.index_to_description(int(index))}")
    if not np.array_equal(best, np.argsort(-theirs)[:5]):
        sys.exit("PyTorch's top five differ")


if __name__ == "__main__":
    main()
