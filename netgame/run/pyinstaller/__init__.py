"""Tells PyInstaller, through an entry point, what a frozen game needs beside its imports."""

from pathlib import Path


def hookFolders() -> list[str]:
    return [str(Path(__file__).parent)]
