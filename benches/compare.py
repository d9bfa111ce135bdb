#!/usr/bin/env python3
"""Times the library, Burn and PyTorch in turn, on the same inputs and thread count.

docs/performance.md has the method.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_ops import OPS, Cell, Outcome, Run

Row = dict[str, Any]
ROOT = Path(__file__).resolve().parent.parent
LARGE = 4_000_000


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", metavar="ROWSxCOLUMNS,…", help="replaces the default shapes")
    parser.add_argument("--only", metavar="OP,…", help="runs only these operations")
    parser.add_argument("--exact", action="store_true", help="no variants that --only does not name")
    parser.add_argument("--json", metavar="FILE", type=Path, help="writes the rows here too")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each side of each cell")
    parser.add_argument("--gpu", action="store_true", help="ours on wgpu and PyTorch on CUDA")
    options = parser.parse_args()
    if options.gpu and not torch.cuda.is_available():
        parser.error("--gpu needs a GPU that PyTorch can use")
    return options


def output_of(command: list[str]) -> list[Row]:
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(done.returncode)
    return [json.loads(line) for line in done.stdout.splitlines()]


def built_suite(gpu: bool) -> str:
    command = ["cargo", "bench", "--bench", "suite", "--no-run", "--message-format=json-render-diagnostics"]
    messages = output_of(command + ["--features", "wgpu"] * gpu)
    return str(next(message["executable"] for message in messages if message.get("executable")))


def median_microseconds(run: Run, seconds: float, gpu: bool) -> float:
    """Samples by the same rule as the Rust side."""
    start = time.perf_counter()
    times: list[float] = []
    while not times or time.perf_counter() - start < seconds * (10 if len(times) < 5 else 1):
        before = time.perf_counter()
        run()
        if gpu:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - before)
    return statistics.median(times) * 1e6


def peak_megabytes(run: Run) -> float | None:
    """How far one run raises the process's memory, on Linux."""
    if sys.platform != "linux":
        return None

    def peak() -> float:
        return float(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024e-6

    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    run()
    return peak() - before


def check_agreement(row: Row, cell: Cell, outcome: Outcome) -> None:
    for name, theirs in zip(("our_loss", "our_matrix"), outcome, strict=True):
        if theirs is None or name not in cell.arrays:
            continue
        ours, theirs = cell.arrays[name].double(), theirs.detach().flatten().double()
        size = float(ours.norm())
        if row["agreement"] == "statistical":
            error, tolerance = abs(size - float(theirs.norm())), 0.02 + 2 / cell.rows**0.5
        else:
            error, tolerance = float((ours - theirs).norm()), 5e-2 if row["agreement"] == "coarse" else 2e-3
        if not error <= tolerance * size:
            sys.exit(f"{row['op']} at {row['shape']}: {name} has norm {size:g} and is {error:g} from PyTorch's")


def time_torch(row: Row, folder: Path, options: argparse.Namespace) -> None:
    def load(name: str, shape: list[int]) -> Tensor:
        values = torch.from_numpy(np.fromfile(folder / name, np.float32))
        return values.view(shape).to("cuda" if options.gpu else "cpu")

    arrays = {name: load(name, shape) for name, shape in row.pop("dumped").items()}
    rows, columns = map(int, row["shape"].split("x"))
    forms: list[tuple[float, str, float | None]] = []
    wrappers: dict[str, Callable[[Any], Any]] = {
        "eager": lambda function: function,
        "compiled": lambda function: torch.compile(function, dynamic=False),
    }
    for mode, wrap in wrappers.items():
        torch.compiler.reset()
        cell = Cell(rows, columns, arrays, wrap, compiled=mode == "compiled")
        for run in OPS[row["op"]](cell):
            check_agreement(row, cell, run())
            memory = peak_megabytes(run)
            forms.append((median_microseconds(run, options.seconds, options.gpu), mode, memory))
    row["torch_us"], row["torch_mode"], row["torch_mb"] = min(forms)


def line(row: Row) -> str:
    def figure(value: float | None, digits: int) -> str:
        return "-" if value is None else f"{value:,.{digits}f}"

    def over_ours(name: str) -> str:
        return figure(row[name] and row[name] / row["ours_us"], 2 if name == "bare_us" else 1)

    is_large = np.prod([int(length) for length in row["shape"].split("x")]) >= LARGE
    cells = [row["op"], row["shape"]]
    cells += [figure(row[name], 1 if row["ours_us"] < 100 else 0) for name in ("ours_us", "burn_us", "torch_us")]
    cells += [over_ours("burn_us"), over_ours("torch_us") + "ᶜ" * (row["torch_mode"] == "compiled")]
    cells += [over_ours("bare_us")] + [figure(row[name] if is_large else None, 0) for name in ("ours_mb", "torch_mb")]
    return table_row(cells)


def table_row(cells: list[str]) -> str:
    return f"| {cells[0]:32} | " + " | ".join(f"{cell:>11}" for cell in cells[1:]) + " |"


def main() -> None:
    options = arguments()
    suite = [built_suite(options.gpu), "--seconds", str(options.seconds)]
    choice = [f"--{name}={value}" for name in ("only", "shapes") if (value := getattr(options, name))]
    cells = output_of([*suite, "--list", *choice] + ["--exact"] * options.exact)
    if not cells:
        sys.exit("none of these operations takes these shapes")
    torch.set_num_threads(cells[0]["threads"])
    print(f"PyTorch {torch.__version__} on {cells[0]['threads']} of {os.cpu_count()} threads. Medians in microseconds.")
    print("Ratios are over our time, so higher is better for us. ᶜ: PyTorch was faster compiled.\n")
    titles = ["op", "shape", "ours", "Burn", "PyTorch", "× Burn", "× PyTorch", "× bare pass", "our MB", "PyTorch MB"]
    print(table_row(titles), table_row(["---"] + ["--:"] * (len(titles) - 1)), sep="\n")

    rows = []
    for cell in cells:
        with tempfile.TemporaryDirectory() as folder:
            # A process for each cell starts with no spare memory, so its peak is the cell's own.
            one = ["--json", "--exact", "--only", cell["op"], "--shapes", cell["shape"], "--dump", folder]
            (row,) = output_of(suite + one)
            time_torch(row, Path(folder), options)
        rows.append(row)
        print(line(row), flush=True)
        if options.json:
            options.json.write_text(json.dumps(rows, indent=1) + "\n")

    plain = [row for row in rows if row["plain"]]
    for name, rival in (("torch_us", "PyTorch"), ("burn_us", "Burn")) if plain else ():
        mean = statistics.geometric_mean(row[name] / row["ours_us"] for row in plain)
        print(f"\nGeometric mean over {len(plain)} plain f32 cells: {mean:.2f} × {rival}.")


if __name__ == "__main__":
    main()
