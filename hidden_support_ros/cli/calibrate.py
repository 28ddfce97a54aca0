"""Fit the probabilities of hidden objects to frames with truth, as new weights need."""

import argparse
from pathlib import Path

import numpy as np
from tqdm import tqdm

from hidden_support_ros._util.files import write_atomically
from hidden_support_ros.cli.options import add_config_arguments, config_from
from hidden_support_ros.errors import reading
from hidden_support_ros.inputs.frame_folder import read_frame


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="+", type=Path, metavar="FOLDER", help="frames with truth.json, or parents"
    )
    parser.add_argument(
        "--out", required=True, type=Path, metavar="FILE", help="to give as hidden.calibration"
    )
    add_config_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from hidden_support_ros.evaluation import truth
    from hidden_support_ros.evaluation.calibrating import fit_calibration, guesses
    from hidden_support_ros.evaluation.folders import find_frames

    folders = find_frames(arguments.folders, truth.FILE_NAME).values()
    cases = (
        (read_frame(f), truth.read_truth(f)) for f in tqdm(folders, unit="frame", disable=None)
    )
    found = list(guesses(config_from(arguments), cases))
    right = np.array([is_right for _, is_right in found])
    calibration = fit_calibration(np.array([evidence for evidence, _ in found]), right)
    with reading(arguments.out):
        write_atomically(arguments.out, calibration.to_json().encode())
    print(
        f"Wrote {arguments.out}, from {len(right)} hidden objects of which {right.sum()} were right"
    )
    return 0
