"""Model versions: `<name>/<version>/` folders that never change, and a pointer to the current."""

import json
import os
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from cohortml import __version__
from cohortml.config.strict import Section, suggestion
from cohortml.registry.state import State, pack, unpack
from cohortml.runtime.errors import SettingsError

FORMAT = 1


@dataclass(frozen=True)
class Version:
    folder: Path
    name: str
    version: str
    model: str
    created_at: str
    # Aggregates shown by `models list`, such as the number of labels and the main figure.
    summary: dict[str, Any]

    @classmethod
    def open(cls, folder: Path) -> "Version":
        manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
        if manifest["format"] > FORMAT:
            raise SettingsError(
                f"The model in {folder} was made by cohortml {manifest['made_by']}. Upgrade to it."
            )
        facts = (manifest[key] for key in ("model", "created_at", "summary"))
        return cls(folder, folder.parent.name, folder.name, *facts)

    def state(self) -> State:
        return unpack((self.folder / "weights.safetensors").read_bytes())

    def definition(self) -> dict[str, Any]:
        """The definition that the model was trained under, for `model_validate`."""
        stored: dict[str, Any] = json.loads((self.folder / "definition.json").read_bytes())
        return stored


class Registry:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def versions(self, name: str = "*") -> list[Version]:
        found = [Version.open(folder) for folder in self._folder.glob(f"{name}/v[0-9]*")]
        return sorted(found, key=lambda version: (version.name, int(version.version[1:])))

    def current(self, name: str) -> Version | None:
        """The version that was last promoted, or else the first."""
        pointer = self._folder / name / "current"
        folder = self._folder / name / (pointer.read_text().strip() if pointer.exists() else "v1")
        if folder.exists():
            return Version.open(folder)
        if pointer.exists() or self.versions(name):
            raise SettingsError(
                f"{name}'s current model, {folder}, is missing. Restore it, or choose another "
                f"with `cohortml models promote {name} VERSION`."
            )
        return None

    def register(
        self,
        name: str,
        model: str,
        state: State,
        definition: Section,
        card: str,
        summary: dict[str, Any],
    ) -> Version:
        manifest = {
            "format": FORMAT,
            "made_by": __version__,
            "model": model,
            "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
            "summary": summary,
        }
        with self._lock(name):
            draft = self._folder / name / "draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            _write(draft / "weights.safetensors", pack(state))
            _write(draft / "definition.json", definition.model_dump_json(indent=1).encode())
            _write(draft / "card.md", card.encode())
            _write(draft / "manifest.json", json.dumps(manifest, indent=1).encode())
            last = max((int(v.version[1:]) for v in self.versions(name)), default=0)
            return Version.open(draft.rename(draft.with_name(f"v{last + 1}")))

    def promote(self, name: str, version: str) -> Version:
        names = list(dict.fromkeys(found.name for found in self.versions()))
        if name not in names:
            mend = suggestion(name, names) if names else "run `cohortml train` first"
            raise SettingsError(f"There is no model for '{name}': {mend}")
        known = {found.version: found for found in self.versions(name)}
        wanted = "v" + version.lower().removeprefix("v")
        if wanted not in known:
            raise SettingsError(f"{name} has no version '{version}'; it has {', '.join(known)}.")
        with self._lock(name):
            draft = self._folder / name / "current.draft"
            _write(draft, wanted.encode())
            draft.replace(draft.with_name("current"))
        return known[wanted]

    def _lock(self, name: str) -> FileLock:
        (self._folder / name).mkdir(parents=True, exist_ok=True, mode=0o700)
        return FileLock(self._folder / name / "lock")


def _write(path: Path, content: bytes) -> None:
    # On the disk before any rename makes it visible.
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
