"""For each JSON question on standard input, print the CPU milliseconds that `ask` spends outside ONNX Runtime.

`benchmarks.overhead` runs this file on any commit, so it uses only the public API.
"""

import json
import sys
from time import process_time
from typing import Any

import onnxruntime

import askspan


class TimedSession(onnxruntime.InferenceSession):  # type: ignore[misc]
    total_seconds = 0.0

    def run(self, *arguments: Any) -> Any:
        start_time = process_time()
        outputs = super().run(*arguments)
        TimedSession.total_seconds += process_time() - start_time
        return outputs


if __name__ == "__main__":
    onnxruntime.InferenceSession = TimedSession
    with askspan.open(sys.argv[1], device="cpu") as engine:
        engine.warm()
        engine.yes_no("Was the kiln lit?", "Oda Brenn lit the kiln.")  # Loads the skills model.
        for line in sys.stdin:
            TimedSession.total_seconds, start = 0.0, process_time()
            engine.ask(json.loads(line))
            print(1000 * (process_time() - start - TimedSession.total_seconds), flush=True)
