"""Model versions: `<name>/<version>/` folders that never change, and a pointer to the current."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock
from safetensors import SafetensorError

from cohortml import __version__
from cohortml.config.formats import Migration, current_format, migrations_from
from cohortml.config.strict import Section, suggestion
from cohortml.registry.state import State, pack, unpack
from cohortml.runtime.errors import SettingsError
from cohortml.runtime.tracking import current_tracker

# Each takes a model's state.
MIGRATIONS: tuple[Migration, ...] = ()
_WEIGHTS, _DEFINITION, _MANIFEST = "weights.safetensors", "definition.json", "manifest.json"
_WARNING = "**Warning: "


@dataclass(frozen=True)
class Version:
    folder: Path
    name: str
    version: str
    model: str
    created_at: str
    # Aggregates shown by `models list`, such as the number of labels and the main figure.
    summary: dict[str, Any]
    manifest: dict[str, Any] = field(repr=False)

    @classmethod
    def open(cls, folder: Path) -> "Version":
        with _reading(folder / _MANIFEST):
            manifest = json.loads((folder / _MANIFEST).read_bytes())
            facts = manifest["model"], manifest["created_at"], manifest["summary"]
            if manifest["format"] > current_format(MIGRATIONS):
                raise SettingsError(
                    f"The model in {folder} was made by cohortml {manifest['made_by']}. "
                    "Upgrade to it."
                )
        return cls(folder, folder.parent.name, folder.name, *facts, manifest)

    def state(self) -> State:
        with _reading(self.folder / _WEIGHTS):
            state = unpack(self._content(_WEIGHTS))
        for migrate in migrations_from(self.manifest["format"], MIGRATIONS):
            state = migrate(state)
        return state

    def definition(self) -> dict[str, Any]:
        """The definition that the model was trained under, for `model_validate`."""
        with _reading(self.folder / _DEFINITION):
            stored: dict[str, Any] = json.loads(self._content(_DEFINITION))
        return stored

    def warnings(self) -> list[str]:
        """Those of its model card, as plain text."""
        card = self.folder / "card.md"
        lines = card.read_text("utf-8", "replace").splitlines() if card.exists() else []
        found = (line.removeprefix(_WARNING) for line in lines if line.startswith(_WARNING))
        return [line.replace("**", "") for line in found]

    def _content(self, name: str) -> bytes:
        content = (self.folder / name).read_bytes()
        # A changed weight would still load. The first release stored no checksums.
        if self.manifest.get("sha256", {}).get(name) not in (None, _sha256(content)):
            raise ValueError("the checksum differs")
        return content


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, ValueError, LookupError, TypeError, SafetensorError):
        name = path.parent.parent.name
        raise SettingsError(
            f"The model file {path} is damaged or missing. Restore it from a backup. Without one, "
            f"delete its folder and choose another with `cohortml models promote {name} VERSION`, "
            f"or delete {path.parent.parent} and run `cohortml train {name}`."
        ) from None


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Registry:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def versions(self, name: str = "*") -> list[Version]:
        found = [Version.open(folder) for folder in self._folder.glob(f"{name}/v[0-9]*")]
        return sorted(found, key=lambda version: (version.name, int(version.version[1:])))

    def current(self, name: str) -> Version | None:
        """The version that was last promoted, or else the first."""
        pointer = self._folder / name / "current"
        folder = (
            self._folder
            / name
            / (
                pointer.read_text(errors="replace").strip(" \n\0") or "?"
                if pointer.exists()
                else "v1"
            )
        )
        if folder.exists():
            return Version.open(folder)
        if pointer.exists() or self.versions(name):
            raise SettingsError(
                f"{name}'s current model, {folder}, is missing. Restore it, or choose another "
                f"with `cohortml models promote {name} VERSION`. If there is none, delete "
                f"{folder.parent} and run `cohortml train {name}`."
            )
        return None

    def was_promoted(self, name: str) -> bool:
        return (self._folder / name / "current").exists()

    def register(
        self,
        name: str,
        model: str,
        state: State,
        definition: Section,
        card: str,
        summary: dict[str, Any],
    ) -> Version:
        files = {_WEIGHTS: pack(state), _DEFINITION: definition.model_dump_json(indent=1).encode()}
        flow_run = current_tracker().flow_run_id
        manifest = {
            "format": current_format(MIGRATIONS),
            "made_by": __version__,
            "model": model,
            "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
            "summary": summary,
            "sha256": {file: _sha256(content) for file, content in files.items()},
            "flow_run": flow_run,
        }
        files |= {"card.md": card.encode(), _MANIFEST: json.dumps(manifest, indent=1).encode()}
        with self._lock(name):
            earlier = self.versions(name)
            # A flow run that is started again has registered this very model already.
            for version in earlier:
                same = (
                    version.manifest.get(key) == manifest[key] for key in ("flow_run", "sha256")
                )
                if flow_run and all(same):
                    return version
            draft = self._folder / name / "draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            for file, content in files.items():
                _write(draft / file, content)
            last = max((int(version.version[1:]) for version in earlier), default=0)
            return Version.open(draft.rename(draft.with_name(f"v{last + 1}")))

    def find(self, name: str, version: str) -> Version:
        names = list(dict.fromkeys(found.name for found in self.versions()))
        if name not in names:
            hint = suggestion(name, names) if names else "run `cohortml train` first"
            raise SettingsError(f"There is no model for '{name}': {hint}")
        known = {found.version: found for found in self.versions(name)}
        wanted = "v" + version.lower().removeprefix("v")
        if wanted not in known:
            raise SettingsError(f"{name} has no version '{version}'; it has {', '.join(known)}.")
        return known[wanted]

    def promote(self, name: str, version: str) -> Version:
        found = self.find(name, version)
        with self._lock(name):
            draft = self._folder / name / "current.draft"
            _write(draft, found.version.encode())
            draft.replace(draft.with_name("current"))
        return found

    def _lock(self, name: str) -> FileLock:
        (self._folder / name).mkdir(parents=True, exist_ok=True, mode=0o700)
        return FileLock(self._folder / name / "lock")


def _write(path: Path, content: bytes) -> None:
    # On the disk before any rename makes it visible.
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
