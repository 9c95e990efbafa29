"""Small suites, and pages as Chromium lays them out."""

import json
import re
import subprocess
from html import unescape
from pathlib import Path

from harness import PATIENCE

# Each takes a few MiB and about a second. The budget is ample, so that no part depends on the machine's speed.
TRAINING = {
    "workload": "resnet50_h100",
    "name": "training",
    "params": {"dataset.record_length": 4096, "reader.batch_size": 2, "train.computation_time": 0.0001},
}
SAVES = {"workload": "llama3-8b", "name": "saves", "params": {"model.parallelism.data": 2}}
LOADS = {"workload": "load-llama3-8b", "name": "loads"}


def suite_flags(*parts, folder="store", results="out", **keys):
    Path("suite.yaml").write_text(json.dumps({"max_size": "4MiB", "run_time": 0.1, "parts": parts} | keys))
    return ["suite", "--file", "suite.yaml", "--folder", folder, "--budget", "1h", "-r", results]


MEASURE = """<script>
const page = document.documentElement, answer = document.querySelector('section');
document.title = JSON.stringify({
  too_wide: page.scrollWidth > page.clientWidth, answer: answer.innerText,
  italics: document.querySelectorAll('i').length, answer_ends: answer.getBoundingClientRect().bottom});
</script>"""


def laid_out(path, width):
    Path("page.html").write_text(Path(path).read_text().replace("</html>", "") + MEASURE)
    options = "--headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update"
    words = ["chromium", *options.split(), "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=profile"]
    words += [f"--window-size={width},800", "--dump-dom", Path("page.html").absolute().as_uri()]
    dom = subprocess.run(words, capture_output=True, text=True, check=True, timeout=PATIENCE).stdout
    return json.loads(unescape(re.search(r"<title>(.*?)</title>", dom).group(1)))
