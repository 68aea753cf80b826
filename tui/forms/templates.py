"""Templates: ordinary job scripts in a folder beside the cluster file."""

from __future__ import annotations

import os
import re

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.home import Home
from quarterdeck.engine.api.replacing import write_whole
from quarterdeck.tui.forms.scripts import Found, find_scripts

SUFFIX = ".sbatch"


class Templates:
    def __init__(self, home: Home) -> None:
        self.folder = os.path.join(home.personal.config_dir, "templates")

    def list(self) -> tuple[Found, ...]:
        return find_scripts(self.folder).scripts

    def path_for(self, name: str) -> str:
        name = name.removesuffix(SUFFIX)
        if not re.fullmatch(r"\w[\w .+-]{0,59}", name):
            raise InvalidError(
                "that can't name a template", 'use up to 60 letters, digits, spaces and "_.+-"'
            )
        return os.path.join(self.folder, name + SUFFIX)

    def save(self, name: str, script: str) -> str:
        """One that it replaces stays whole if this fails."""
        path = self.path_for(name)
        try:
            os.makedirs(self.folder, exist_ok=True)
            write_whole(path, script.encode(errors="surrogateescape"))
        except OSError as error:
            raise InvalidError(
                f"can't write {path}: {error.strerror}", "check its folder"
            ) from None
        return path

    def remove(self, template: Found) -> None:
        path = os.path.join(self.folder, template.path)
        try:
            os.unlink(path)
        except OSError as error:
            raise InvalidError(f"can't remove {path}: {error.strerror}") from None
