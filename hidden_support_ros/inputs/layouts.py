"""Telling a bag from other folders, without the readers, which are slow to import."""

from pathlib import Path

BAG_METADATA = "metadata.yaml"  # written last, so a recorder that was killed leaves none
BAG_SUFFIXES = (".mcap", ".db3")


def bag_files(path: Path) -> list[Path]:
    """The files that hold the messages, compressed ones included."""
    if path.suffix in BAG_SUFFIXES and not path.is_dir():
        return [path]
    patterns = [f"[!.]*{suffix}{packed}" for suffix in BAG_SUFFIXES for packed in ("", ".zstd")]
    return [file for pattern in patterns for file in path.glob(pattern)]


def is_bag(path: Path) -> bool:
    """A frame folder stays one, even with a recording beside its images."""
    has_files = bool(bag_files(path)) and not (path / "frame.json").exists()
    return has_files or (path / BAG_METADATA).is_file()
