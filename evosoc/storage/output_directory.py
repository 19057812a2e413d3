"""A directory that holds one run or study, and that only an equivalent call may resume."""

import contextlib
import functools
import importlib.metadata
import json
import os
import platform
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

lazy import filelock

from evosoc.core.context import BREEDING_SLOTS
from evosoc.core.rng import resolve_seed
from evosoc.core.version import __version__
from evosoc.errors import DirectoryLockedError, StorageError, warn
from evosoc.io.files import PARTIAL_SUFFIX, write_atomically
from evosoc.storage.fingerprint import INPUT_FILES_KEY, INPUT_KEY_PREFIX, Fingerprint

FORMAT_VERSION = 2
MANIFEST_NAME = "settings.json"
_LOCK_NAME = ".lock"
_MAX_LISTED_CHANGES = 4


@functools.cache
def get_versions() -> dict[str, str]:
    """Return the versions of Python, evosoc and the libraries that affect results."""
    libraries = {
        name: importlib.metadata.version(name) for name in ("deap", "numba", "numpy", "scipy")
    }
    return {"evosoc": __version__, "python": platform.python_version(), **libraries}


def read_manifest(directory: Path) -> dict[str, Any]:
    """Return a directory's manifest, or raise `StorageError` if this version cannot read it."""
    try:
        text = (directory / MANIFEST_NAME).read_text(encoding="utf-8")
        manifest: dict[str, Any] = json.loads(text)
        is_newer = manifest["evosoc_format"] > FORMAT_VERSION
    except OSError, ValueError, KeyError, TypeError:
        raise StorageError(
            f"{directory} is not a directory of evosoc results: it has no valid {MANIFEST_NAME}."
        ) from None
    if is_newer:
        raise StorageError(
            f"{directory} was written by a newer evosoc, in format {manifest['evosoc_format']}. "
            "Upgrade to open it."
        )
    return manifest


class OutputDirectory:
    """A directory of results, with its manifest.

    Attributes
    ----------
    path : Path
        Its location.
    manifest : dict
        The contents of settings.json. Changes reach the file on `save`.
    is_state_in_memory : bool
        Whether the variables of user code are as the stored work left them.
    """

    def __init__(
        self, path: Path, manifest: dict[str, Any], is_state_in_memory: bool = False
    ) -> None:
        self.path = path
        self.manifest = manifest
        self.is_state_in_memory = is_state_in_memory

    def create_resume_error(self, cause: str) -> StorageError:
        """Return the error for stored work that cannot be resumed."""
        study_type = self.manifest["kind"]
        return StorageError(
            f"The {study_type} in {self.path} cannot be resumed: {cause}. {_get_advice(study_type)}"
        )

    def validate_revisions(self, revisions: Collection[str]) -> None:
        """Record these changes to algorithms or models, or raise if the work predates one."""
        missing = sorted(set(revisions).difference(self.manifest.get("revisions", ())))
        if missing and not self.manifest["empty"]:
            raise self.create_resume_error(f"evosoc has changed {missing[0]} since it was begun")
        self.manifest["revisions"] = sorted(revisions)

    def save(self, **entries: Any) -> None:
        """Add `entries` to the manifest, and write it."""
        self.manifest |= entries
        write_atomically(self.path / MANIFEST_NAME, json.dumps(self.manifest, indent=1).encode())


def _get_advice(study_type: str) -> str:
    if study_type != "run":
        return "It still loads. Choose another directory for new runs."
    return "To start a new run from it, pass population=evosoc.load(directory).population."


@contextlib.contextmanager
def lock_output_directory(
    out: str | os.PathLike[str],
    study_type: str,
    seed: int | None,
    describe_work: Callable[[], Fingerprint],
    budget: Mapping[str, Any],
    revisions: Collection[str] = (),
) -> Iterator[OutputDirectory]:
    """Create or open an output directory, and lock it for the block.

    Until its manifest is saved with `empty=False`, the directory holds no results to protect, so
    a call with other settings may still replace the first.

    Parameters
    ----------
    out
        The directory.
    study_type
        "run", or the type of the study.
    seed
        The seed, or None to take the stored one or a new one.
    describe_work
        Returns the fingerprint of all that must not change. It is called again after the block.
    budget
        The limits, which may grow.
    revisions
        The revisions that are known before the work starts. They explain any changed defaults.

    Raises
    ------
    DirectoryLockedError
        If another process holds the lock.
    StorageError
        If the directory cannot be created, or holds other files or different work.
    """
    path = Path(out).expanduser()
    with _hold_lock(path):
        fingerprint = describe_work()
        manifest = read_manifest(path) if (path / MANIFEST_NAME).exists() else None
        if manifest is None or manifest["empty"]:
            manifest = {
                "evosoc_format": FORMAT_VERSION,
                "kind": study_type,
                "seed": resolve_seed(seed),
                "versions": get_versions(),
                "settings": fingerprint,
                "empty": True,
            }
        else:
            stored = manifest["settings"]
            problem_keys = [key for key in stored if key.endswith("problem")]
            if problem_keys and all(stored[key] == fingerprint.get(key) for key in problem_keys):
                OutputDirectory(path, dict(manifest)).validate_revisions(revisions)
            _validate_same_work(path, manifest, study_type, seed, fingerprint, budget)
            _migrate_manifest(manifest, fingerprint)
        for partial_file in path.rglob(f".*{PARTIAL_SUFFIX}"):
            partial_file.unlink(missing_ok=True)
        drifted = manifest.get("drifted", {})
        is_state_in_memory = bool(drifted) and drifted.items() <= fingerprint.items()
        try:
            yield OutputDirectory(path, manifest | {"budget": dict(budget)}, is_state_in_memory)
        finally:
            _save_drift(path, manifest["settings"], describe_work())


@contextlib.contextmanager
def _hold_lock(path: Path) -> Iterator[None]:
    try:
        if (path / MANIFEST_NAME).exists():
            read_manifest(path)
        else:
            _reject_unrelated_files(path, _list_visible_names(path))
        path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(path / _LOCK_NAME, timeout=0)
        lock.acquire()
    except filelock.Timeout:
        raise DirectoryLockedError(
            f"Another process is working in {path}. Wait, or choose another directory."
        ) from None
    except OSError as error:
        raise StorageError(f"Cannot use the directory {path}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def _save_drift(path: Path, initial: Mapping[str, str], final: Fingerprint) -> None:
    """Record what the run itself did to caches and counters in user code, which is no change."""
    drifted = {
        key: text
        for key, text in final.items()
        if initial.get(key) != text and not key.startswith(INPUT_FILES_KEY)
    }
    if drifted and (path / MANIFEST_NAME).exists():
        with contextlib.suppress(StorageError):
            OutputDirectory(path, read_manifest(path)).save(drifted=drifted)


def _migrate_manifest(manifest: dict[str, Any], fingerprint: Fingerprint) -> None:
    """Bring a manifest that matches `fingerprint` up to `FORMAT_VERSION`."""
    added = {
        key: text for key, text in fingerprint.items() if _is_added(key, manifest, fingerprint)
    }
    kept = {
        key: text for key, text in manifest["settings"].items() if not fingerprint.is_obsolete(key)
    }
    manifest |= {"settings": kept | added, "evosoc_format": FORMAT_VERSION}


def _is_added(key: str, manifest: Mapping[str, Any], fingerprint: Fingerprint) -> bool:
    """Return whether the manifest lacks a key only because it is older than the key."""
    is_new_input = manifest["evosoc_format"] == 1 and key.startswith(f"{INPUT_KEY_PREFIX} ")
    return key not in manifest["settings"] and (is_new_input or key in fingerprint.default_keys)


def _list_visible_names(path: Path) -> list[str]:
    names = os.listdir(path) if path.exists() else ()
    return [name for name in names if not name.startswith(".")]


def _reject_unrelated_files(path: Path, names: Collection[str]) -> None:
    if names:
        raise StorageError(
            f"{path} holds other files, such as {min(names)}. Choose a new or empty directory."
        )


def _validate_same_work(
    path: Path,
    manifest: Mapping[str, Any],
    study_type: str,
    seed: int | None,
    fingerprint: Fingerprint,
    budget: Mapping[str, Any],
) -> None:
    if manifest["kind"] != study_type:
        raise StorageError(
            f"{path} holds a {manifest['kind']}, not a {study_type}. Choose another directory."
        )
    old_versions = ", ".join(
        f"{name} {version}"
        for name, version in manifest["versions"].items()
        if get_versions().get(name) != version
    )
    if changes := _list_changes(manifest, seed, fingerprint, budget):
        if len(changes) > _MAX_LISTED_CHANGES:
            changes[_MAX_LISTED_CHANGES:] = [f"and {len(changes) - _MAX_LISTED_CHANGES} more"]
        version_note = f" It was made with {old_versions}." if old_versions else ""
        advice = f" {_get_advice(study_type)}" if study_type == "run" else ""
        raise StorageError(
            f"{path} holds different work: {'; '.join(changes)}.{version_note} "
            f"Undo the change, or choose another directory.{advice}"
        )
    if study_type == "run" and manifest["evosoc_format"] == 1:
        unsaved_keys = [
            key
            for key, text in manifest.get("drifted", {}).items()
            if fingerprint.get(key) != text
            and key.startswith(BREEDING_SLOTS)
            and not fingerprint.is_obsolete(key)
        ]
        if unsaved_keys:
            raise OutputDirectory(path, dict(manifest)).create_resume_error(
                f"an operator kept state of its own ({unsaved_keys[0]}), which format 1 did not "
                "save"
            )
    if old_versions:
        warn(f"{path} was begun with {old_versions}, so it may not match an uninterrupted run.")


def _list_changes(
    manifest: Mapping[str, Any],
    seed: int | None,
    fingerprint: Fingerprint,
    budget: Mapping[str, Any],
) -> list[str]:
    """Return a phrase for each difference between the stored work and this call."""
    stored, drifted = manifest["settings"], manifest.get("drifted", {})
    changes = [
        _format_change(key, stored.get(key), fingerprint.get(key))
        for key in {**stored, **fingerprint}
        if fingerprint.get(key) not in (stored.get(key), drifted.get(key, stored.get(key)))
        and not _is_added(key, manifest, fingerprint)
        and not fingerprint.is_obsolete(key)
    ]
    if seed not in (None, manifest["seed"]):
        changes.insert(0, _format_change("seed", manifest["seed"], seed))
    if budget not in manifest.get("finished", ()):
        changes += [
            _format_change(name, old_limit, budget.get(name)) + " (a budget can only grow)"
            for name, old_limit in manifest["budget"].items()
            if not _is_budget_extension(name, old_limit, budget.get(name))
        ]
    return changes


def _is_budget_extension(name: str, old: Any, new: Any) -> bool:
    """Compare two limits, or lists with a limit for each setting of a study. None is no limit."""
    count = max(len(limits) if isinstance(limits, list) else 1 for limits in (old, new))
    old_limits, new_limits = (
        limits if isinstance(limits, list) else [limits] * count for limits in (old, new)
    )
    return all(
        new_limit in (old_limit, None)
        or (old_limit is not None and name != "target" and new_limit > old_limit)
        for old_limit, new_limit in zip(old_limits, new_limits, strict=False)
    )


def _format_change(name: str, old: object, new: object) -> str:
    if name.startswith(INPUT_FILES_KEY) or (str(old).startswith("#") and str(new).startswith("#")):
        return f"{name} has changed"
    return (
        f"{name} was {'unset' if old is None else old} and is now {'unset' if new is None else new}"
    )


def validate_parent_directory(
    path: Path, subdirectory_names: Collection[str], summary_name: str
) -> None:
    """Raise `StorageError` unless `path` holds only these output directories and their summary."""
    if path.is_file():
        raise StorageError(f"Cannot use the directory {path}: it is a file.")
    names = set(_list_visible_names(path))
    expected_names = names & set(subdirectory_names)
    if expected_names:
        expected_names.add(summary_name)
    _reject_unrelated_files(path, names - expected_names)
