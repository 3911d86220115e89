import itertools
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image, ImageOps

from labelstore.errors import InputError
from labelstore.models import images
from labelstore.models.base import Examples, FitSpec, Setup
from labelstore.models.recogniser import LineInputs, Recogniser, decoding
from labelstore.models.recogniser.lines import as_line
from labelstore.models.recogniser.network import CRNN, PRESETS
from tests.support.pictures import file_of, printed

WORDS = ["".join(word) for word in np.random.default_rng(0).choice(list("kosx"), (120, 5))]
TAUGHT, HELD_OUT = np.arange(100), np.arange(100, 120)


def examples(rows, texts, weight=None):
    weight = np.ones(len(rows)) if weight is None else np.array(weight)
    return Examples(np.array(rows, np.intp), pa.array(texts, pa.string()), weight)


def fit(files, train, predict, epochs, candidates=None):
    inputs = LineInputs(pa.array(files), candidates and pa.array(candidates))
    spec = FitSpec("test", train, examples(predict[:4], WORDS[100:104][: len(predict)]), predict)
    return Recogniser("tiny", epochs).fit(inputs, [spec], Setup("cpu"))[0]


@pytest.fixture(scope="module")
def fitted():
    """Every line has its text and, at a tenth of the weight, two copies of a wrong one."""
    texts = [*WORDS[:100], *["ooo"] * 200, "much too long for its line " * 3]
    train = examples([*TAUGHT] * 3 + [0], texts, [1] * 100 + [0.1] * 200 + [1])
    candidates = [[word, "x" + word, "é" + word, word * 20] for word in WORDS]
    return fit([printed(word) for word in WORDS], train, HELD_OUT, 16, candidates)


def test_it_learns_the_heavier_transcription_and_reads_new_lines(fitted):
    assert np.mean(np.array(fitted.predicted.to_pylist()) == WORDS[100:]) >= 0.9


def test_a_line_too_narrow_for_its_text_is_skipped_and_named(fitted):
    assert fitted.details["skipped"].tolist() == [300]


def test_candidates_are_scored_even_with_a_character_never_seen(fitted):
    right, typo, unseen, too_long = fitted.details["candidate_loss"].reshape(-1, 4).T
    assert (right < typo).all() and (right < unseen).all()
    assert np.isfinite(unseen).all() and np.isinf(too_long).all()
    read_right = np.array(fitted.predicted.to_pylist()) == WORDS[100:]
    assert_allclose(fitted.details["confidence"][read_right], np.exp(-right[read_right]))


def test_a_script_written_from_right_to_left_is_read():
    hebrew = [word.translate(str.maketrans("kosx", "אבגד")) for word in WORDS]
    spec = FitSpec("test", examples(TAUGHT, hebrew[:100]), examples([], []), HELD_OUT)
    inputs = LineInputs(pa.array([printed(word, mirrored=True) for word in WORDS]))
    [fitted] = Recogniser("tiny", 12).fit(inputs, [spec], Setup("cpu"))
    assert np.mean(np.array(fitted.predicted.to_pylist()) == hebrew[100:]) >= 0.9


def test_numbers_in_a_right_to_left_script_are_read_from_left_to_right():
    numbers = ["".join(digits) for digits in np.random.default_rng(0).choice([*"147"], (120, 3))]
    words = [word[:2] for word in WORDS]
    hebrew = [word.translate(str.maketrans("kosx", "אבגד")) for word in words]
    texts = [word + number for word, number in zip(hebrew, numbers, strict=True)]
    lines = [printed(number + word[::-1]) for word, number in zip(words, numbers, strict=True)]
    spec = FitSpec("test", examples(TAUGHT, texts[:100]), examples([], []), HELD_OUT)
    [fitted] = Recogniser("tiny", 16).fit(LineInputs(pa.array(lines)), [spec], Setup("cpu"))
    assert np.mean(np.array(fitted.predicted.to_pylist()) == texts[100:]) >= 0.9


def test_odd_shapes_and_empty_texts_do_not_stop_training():
    files = [file_of(Image.new("L", size, 255)) for size in ((1, 1), (1, 500), (20_000, 2))]
    fitted = fit(files, examples([0, 1, 2], ["", "a", "abc"]), np.arange(3), 1)
    assert np.isfinite([fitted.details[name] for name in ("loss", "entropy", "aspect")]).all()


def test_pages_in_place_of_lines_are_refused():
    with pytest.raises(InputError, match="single lines"):
        fit([printed("a")], examples([0], ["a whole page " * 50]), np.arange(1), 1)


def test_light_ink_on_dark_paper_looks_the_same():
    image = images.decode(printed("koso"), "L")
    assert_allclose(as_line(ImageOps.invert(image), 32), as_line(image, 32), atol=1)


@pytest.mark.parametrize("size", PRESETS)
def test_a_network_gives_one_frame_for_each_stride(size):
    preset = PRESETS[size]
    output, _ = CRNN(preset, 5)(torch.zeros(2, 1, preset.height, 8 * preset.stride))
    assert output.shape == (8, 2, 5)


@pytest.mark.parametrize("seed", range(5))
def test_the_beam_search_finds_what_summing_every_path_finds(seed, monkeypatch):
    monkeypatch.setattr(decoding, "BEAM", 100)
    frames = np.insert(np.random.default_rng(seed).dirichlet([2] * 3, 5), 1, 0, axis=1)
    language = decoding.Language([np.array([2, 3, 3, 2]), np.array([3, 3])], 4)
    totals = defaultdict(float)
    for path in itertools.product([0, 2, 3], repeat=5):
        text = tuple(symbol for symbol, _ in itertools.groupby(path) if symbol)
        totals[text] += frames[range(5), path].prod()

    def score(text):
        padded = (0,) * (decoding.ORDER - 1) + text
        grams = [padded[i : i + decoding.ORDER] for i in range(len(text))]
        fluency = sum(np.log(language.probability(gram[:-1], gram[-1])) for gram in grams)
        return (
            np.log(totals[text]) + decoding.LANGUAGE_WEIGHT * fluency + decoding.BONUS * len(text)
        )

    assert decoding.search(frames, language) == max(totals, key=score)


def test_the_ngram_is_a_distribution_after_any_context():
    language = decoding.Language([np.array([2, 3, 3, 2, 3, 3, 3]), np.array([3, 2])], 4)
    for context in itertools.product([0, 2, 3], repeat=decoding.ORDER - 1):
        assert sum(language.probability(context, s) for s in range(4)) == pytest.approx(1)
