"""Store an int8 graph's weights in the layout of this CPU's kernels, so that sessions and processes share them.

ONNX Runtime otherwise packs a private copy for each session. It uses a stored copy only if its hash equals that of the
weights as it packs them at load, so the graph stays correct on any other CPU or version.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import onnxruntime as ort

from askspan.runtime.session import make_session_options


def prepack_weights(graph_path: Path) -> None:
    """Rewrite the graph at `graph_path` and its weights file, with the packed weights added. No operator changes."""
    with TemporaryDirectory(dir=graph_path.parent) as temporary_directory:
        options = make_session_options(1)
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.optimized_model_filepath = str(Path(temporary_directory, graph_path.name))
        for key, value in {
            "optimized_model_external_initializers_file_name": graph_path.with_suffix(".weights").name,
            "save_external_prepacked_constant_initializers": "1",
        }.items():
            options.add_session_config_entry(f"session.{key}", value)
        ort.InferenceSession(graph_path, options, ["CPUExecutionProvider"])
        for path in Path(temporary_directory).iterdir():
            path.replace(graph_path.with_name(path.name))
