"""Small images, printed lines and randomly initialised encoders, all made on the spot."""

import io
import json
import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont


def file_of(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def noise(seed, size=(20, 20)):
    """A PNG that differs for each seed."""
    pixels = np.random.default_rng(seed).integers(0, 256, (*size[::-1], 3), np.uint8)
    return file_of(Image.fromarray(pixels))


def printed(text, mirrored=False):
    """A PNG of one line, 32 pixels high."""
    image = Image.new("L", (14 * len(text) + 8, 32), 230)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(22)
    for i, character in enumerate(text[::-1] if mirrored else text):
        draw.text((4 + 14 * i, 2), character, 20, font)
    return file_of(image)


def image_encoder(folder):
    """Saves a one-layer DINOv2 with random weights, and returns its name."""
    import transformers

    transformers.set_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=28
    )
    transformers.Dinov2Model(config).save_pretrained(folder)
    recipe = {"crop_size": {"height": 28, "width": 28}, "image_mean": [0.5, 0.4, 0.3]}
    (folder / "preprocessor_config.json").write_text(json.dumps(recipe))
    return str(folder)


def text_encoder(folder):
    """Saves a one-layer BERT with random weights that reads letters, and returns its name."""
    import transformers

    transformers.set_seed(0)
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    pieces += [f"##{letter}" for letter in string.ascii_lowercase]
    config = transformers.BertConfig(
        vocab_size=len(pieces),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=64,
    )
    transformers.BertModel(config).save_pretrained(folder)
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return str(folder)
