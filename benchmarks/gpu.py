"""Checks the GPU paths against the CPU's results, then times them. It needs no Redis."""

import argparse

import torch

from benchmarks import survival_gpu, transmission_gpu


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    device = parser.parse_args().device
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no CUDA device; --device cpu runs the same code, smaller")
    print(torch.cuda.get_device_name() if device == "cuda" else "The GPU paths, on the CPU")
    transmission_gpu.run(device)
    survival_gpu.run(device)


if __name__ == "__main__":
    main()
