"""Keeps documents true as changes merge, by proposing pull requests that can touch only those documents."""

from dataclasses import dataclass

from bdk.extensions import configured


@dataclass
class Settings:
    paths: list[str]


settings = configured(Settings)
