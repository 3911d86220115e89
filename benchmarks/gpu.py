"""ResNet training: our loop beside a plain DataLoader loop, on the same network and device.

It needs only torch, numpy, pyarrow and safetensors, no installed labelstore and no data: the
images are simulated characters, blurred by noise until accuracy is well short of 100%.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import torch
from harness import print_table
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset

sys.path.insert(0, str(Path(__file__).parents[1] / "src"))

from labelstore.models import resnet
from labelstore.models.base import Examples, FitSpec, Setup
from labelstore.models.network import distort

N_CLASSES = 24


def characters(n, side, device):
    """uint8 [n, 3, side, side] and labels: each class is a few strokes, drawn unsteadily."""
    torch.manual_seed(0)
    labels = torch.randint(N_CLASSES, (n,))
    shapes = torch.rand(N_CLASSES, 4, 2) * 0.7 + 0.15
    axis = torch.linspace(0, 1, side, device=device)
    along = torch.linspace(0, 1, 16, device=device)[:, None]
    images = []
    for some in labels.split(1024):
        corners = (shapes[some] + 0.07 * torch.randn(len(some), 4, 2)).to(device)
        points = torch.lerp(corners[:, :-1, None], corners[:, 1:, None], along).flatten(1, 2)
        down, across = (torch.exp(-(((points[..., i, None] - axis) / 0.04) ** 2)) for i in (0, 1))
        ink = (down.mT @ across).clamp(max=1)[:, None]
        noise = torch.randn(len(some), 3, side, side, device=device)
        images.append((170 - 90 * ink + 35 * noise).clamp(0, 255).byte().cpu())
    return torch.cat(images), labels


class Distorted(Dataset):
    def __init__(self, images, labels):
        self.images, self.labels = images, labels

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, i):
        return distort(self.images[i : i + 1] / 255)[0].contiguous(), self.labels[i]


def plain(images, labels, test, options):
    """The loop of torch's tutorials, given worker processes and pinned memory."""
    preset, device = resnet.PRESETS[options.size], options.device
    network = preset.build(N_CLASSES).to(device)
    loader = DataLoader(
        Distorted(images, labels),
        preset.batch_size,
        shuffle=True,
        num_workers=options.workers,
        persistent_workers=options.workers > 0,
        pin_memory=device != "cpu",
    )
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    rate = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, options.epochs * len(loader))
    for _ in range(options.epochs):
        for batch, wanted in loader:
            loss = F.cross_entropy(network(batch.to(device)), wanted.to(device))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            rate.step()
            loss.item()
    network.eval()
    with torch.no_grad():
        return torch.cat([network(b.to(device) / 255).argmax(1).cpu() for b in test.split(512)])


def ours(images, labels, test, options):
    rows, targets = np.arange(len(labels)), np.eye(N_CLASSES, dtype=np.float32)[labels]
    train, val = (Examples(r, targets[r], np.ones(len(r))) for r in (rows, rows[:0]))
    spec = FitSpec("gpu", train, val, len(rows) + np.arange(len(test)))
    model = resnet.ResNet(options.size, options.epochs)
    [fitted] = model.fit(torch.cat([images, test]).numpy(), [spec], Setup(options.device))
    return torch.from_numpy(fitted.predicted.argmax(1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--size", default="paper", choices=resnet.PRESETS)
    parser.add_argument("--images", type=int, default=51_200)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--workers", type=int, default=8, help="of the DataLoader")
    options = parser.parse_args()
    on_gpu = options.device.startswith("cuda")
    if on_gpu and not torch.cuda.is_available():
        sys.exit("No GPU. To try the script: --device cpu --size small --images 2048 --workers 0")

    n, preset = options.images, resnet.PRESETS[options.size]
    images, labels = characters(n + n // 5, preset.side, options.device)
    warm_up = argparse.Namespace(**vars(options) | {"epochs": 1})
    few = min(n, 4 * preset.batch_size)
    results = []
    for name, loop in (("plain DataLoader loop", plain), ("labelstore", ours)):
        loop(images[:few], labels[:few], images[n:], warm_up)
        start = time.perf_counter()
        predicted = loop(images[:n], labels[:n], images[n:], options)
        speed = n * options.epochs / (time.perf_counter() - start)
        results.append((name, speed, (predicted == labels[n:]).float().mean()))

    print(torch.cuda.get_device_name(options.device) if on_gpu else "CPU", vars(options), "\n")
    print_table(
        ["Loop", "Images/s", "Ratio", "Held-out accuracy"],
        [[name, f"{s:,.0f}", f"{s / results[0][1]:.1f}x", f"{a:.3f}"] for name, s, a in results],
    )


if __name__ == "__main__":
    main()
