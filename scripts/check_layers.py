"""Check that the library's folders use only the layers below them, and its files form no circle.

usage: check_layers.py SOURCE BUILD
Includes are read from the sources, and calls from the symbols of the objects in BUILD. The files
of the capture reader and of rreplay may form no circle either.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# Each folder, and the others that it may use. docs/design.md says what they are for.
LAYERS: dict[str, set[str]] = {
    "src/base": set(),
    "src/iwarp": {"src/base"},
    "src/provider": {"src/base"},
    "src/tcp": {"src/base", "src/provider"},
    "src/shm": {"src/base", "src/provider"},
    "src/soft": {"src/base", "src/iwarp", "src/provider", "src/shm", "src/tcp"},
    "src/verbs": {"src/base", "src/provider"},
    "src/core": {"src/base", "src/provider", "src/soft", "src/verbs"},
    "src/admin": {"src/base", "src/provider", "src/core"},
    "src/calls": set(),
    "tools": {"src/iwarp"},
    "examples": set(),
}
# The folders whose calls are followed, and the names of their objects within the build.
OBJECTS: dict[str, str] = {
    "src": ".libs/libvahana_la-{}.o",
    "tools/capture": ".libs/libcapture_la-{}.o",
    "tools/rreplay": "bin_rreplay-{}.o",
}
# These headers are whole in themselves, so a folder may use them without linking to theirs.
FREE_HEADERS: dict[str, set[Path]] = {
    "tools": {Path("src/admin/wire.h"), Path("src/base/list.h")},
    "src/calls": {Path("src/base", name) for name in ("bytes.h", "clock.h", "list.h", "util.h")},
}
# This folder is built on the public API, which it may call like any program.
ON_PUBLIC_API = "src/calls"
PUBLIC_PREFIX = "msk_"
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)

# A file, the file that it uses, and how it does.
Use = tuple[Path, Path, str]


def layer_of(file: Path) -> str:
    return "/".join(file.parts[:2]) if file.parts[0] == "src" else file.parts[0]


def files_below(source: Path, folder: str, pattern: str) -> list[Path]:
    return sorted(file.relative_to(source) for file in (source / folder).rglob(pattern))


def includes(source: Path) -> Iterator[Use]:
    for folder in ("src", "tools", "examples"):
        for file in files_below(source, folder, "*.[ch]"):
            for name in INCLUDE.findall((source / file).read_text()):
                bases = (source / file.parent, source / "src", source)
                places = ((base / name).resolve() for base in bases)
                header = next((place for place in places if place.is_file()), None)
                if header and header.is_relative_to(source / "src"):
                    yield file, header.relative_to(source), "includes"


def symbols(build: Path, folder: str, file: Path, option: str) -> list[str]:
    target = build / file.parent / OBJECTS[folder].format(file.stem)
    if not target.is_file():
        sys.exit(f"{file}: it has not been compiled, so its calls are unknown")
    return subprocess.run(["nm", "--extern-only", "--format=just-symbols", option, target],
                          check=True, stdout=subprocess.PIPE, text=True).stdout.split()


def is_public_use(user: Path, name: str) -> bool:
    return layer_of(user) == ON_PUBLIC_API and name.startswith(PUBLIC_PREFIX)


def calls(source: Path, build: Path) -> Iterator[Use]:
    for folder in OBJECTS:
        files = files_below(source, folder, "*.c")
        homes = {name: file for file in files
                 for name in symbols(build, folder, file, "--defined-only")}
        for file in files:
            for name in symbols(build, folder, file, "--undefined-only"):
                if name in homes and not is_public_use(file, name):
                    yield file, homes[name], f"uses {name} of"


def circles(uses: list[Use]) -> Iterator[str]:
    graph: TopologicalSorter[Path] = TopologicalSorter()
    for user, used, _ in uses:
        graph.add(used, user)
    try:
        graph.prepare()
    except CycleError as error:
        yield "these files use each other in a circle: " + " -> ".join(map(str, error.args[1]))


def findings(source: Path, build: Path) -> Iterator[str]:
    strays = [f"src/{entry.name}: src/ holds only the folders that {Path(__file__).name} lists"
              for entry in sorted((source / "src").iterdir()) if f"src/{entry.name}" not in LAYERS]
    if strays:
        yield from strays
        return
    uses = [*includes(source), *calls(source, build)]
    for user, used, how in uses:
        if used in FREE_HEADERS.get(layer_of(user), set()):
            continue
        if layer_of(used) not in {layer_of(user), *LAYERS[layer_of(user)]}:
            yield f"{user}: it {how} {used}, which {layer_of(user)} may not use"
    yield from circles(uses)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit("\n".join(findings(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))) or None)
