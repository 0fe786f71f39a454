"""ONNX Runtime Web, from its npm package. It is downloaded once, and checked at every use."""

import os
import shutil
import subprocess
import tarfile

from captionlab.data.cache import cache_home
from captionlab.data.download import Archive, fetch

VERSION = "1.31.1"
SHA256 = "bdccdb9fbb9ab537247c0c734e9b1d2b1b338b4f2a09faa58f0dc1cfa27c312c"
PUBLIC_REGISTRY = "https://registry.npmjs.org"
# The plain WebAssembly build, which on one thread needs no special headers.
SCRIPT, WASM = "ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.wasm"


def runtime() -> tuple[bytes, bytes]:
    """Its script and its WebAssembly."""
    name, folder = f"onnxruntime-web-{VERSION}.tgz", cache_home() / "downloads"
    folder.mkdir(parents=True, exist_ok=True)
    archive = Archive(name, f"{registry()}/onnxruntime-web/-/{name}", sha256=SHA256)
    with tarfile.open(fetch(archive, folder)) as package:
        script, wasm = (package.extractfile(f"package/dist/{file}") for file in (SCRIPT, WASM))
        assert script and wasm
        return script.read(), wasm.read()


def registry() -> str:
    """The one that npm would use. Without npm, only its environment variable is read."""
    named = os.environ.get("npm_config_registry") or os.environ.get("NPM_CONFIG_REGISTRY")  # noqa: SIM112
    if not named and (npm := shutil.which("npm")):
        asked = subprocess.run([npm, "config", "get", "registry"], capture_output=True, text=True)
        named = asked.stdout.strip()
    return (named or PUBLIC_REGISTRY).rstrip("/")
