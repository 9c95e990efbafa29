"""Notes the settings, waits and batches of PyTorch's DataLoader and of tf.data, through the preloaded library.

It patches each framework once the job has imported it, and until then imports nothing that Python has not loaded.
Whatever it cannot find out is left out, and never fails the job. docs/trace-format.md describes the events.
"""

from __future__ import annotations

import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from importlib.machinery import ModuleSpec
    from typing import Any

PASS, STEP, FETCHING, FETCHED, DROPPED = 20, 21, 22, 23, 24
# The attribute of a loader that has its number, and that of an iterator which has that and its batch size.
NUMBER, LOADER = "_feedbench_number", "_feedbench_loader"


class Notes:
    """This process's way into the trace."""

    def __init__(self) -> None:
        import ctypes

        # A PyDLL keeps the interpreter's lock, so the job's threads take their turns as they would have.
        self._note = ctypes.PyDLL(None).feedbench_note
        self._note.argtypes = [ctypes.c_int, *[ctypes.c_uint64] * 5, ctypes.c_char_p]
        self._note.restype = None

    def add(self, kind: int, start: int, *values: int, text: bytes | None = None) -> None:
        self._note(kind, start, *values, *[0] * (4 - len(values)), text)

    def begin_pass(self, source: Any, settings: dict[str, Any]) -> int:
        """Returns the number of the loader or dataset `source`.

        The line that first iterates tells apart two with equal settings, and is the same on all ranks.
        """
        import json
        import zlib

        text = json.dumps(settings, default=int).encode()
        if not hasattr(source, NUMBER):
            caller = caller_outside_hook()
            setattr(source, NUMBER, zlib.crc32(text + ascii((caller.f_code.co_filename, caller.f_lineno)).encode()) + 1)
        self.add(PASS, time.monotonic_ns(), getattr(source, NUMBER), text=text)
        return int(getattr(source, NUMBER))

    def step(self, loader: int, batch_size: int, take_batch: Callable[[], Any], end: type[BaseException]) -> Any:
        """Times `take_batch`, which raises `end` after the last. A `batch_size` of 0 is not known."""
        start = time.monotonic_ns()
        try:
            batch = take_batch()
        except end:
            self.add(STEP, start, loader, 0)
            raise
        self.add(STEP, start, loader, batch_size or samples_in(batch))
        return batch


def or_else(fallback: Any, find: Callable[[], Any]) -> Any:
    try:
        return find()
    except Exception:
        return fallback


def samples_in(batch: Any) -> int:
    """The length of a batch's first array or list of values, and 1 if it has none."""

    def length(item: Any) -> int:
        if hasattr(item, "shape"):
            return int(item.shape[0])
        if hasattr(item, "values"):
            return length(next(iter(item.values())))
        if isinstance(item, (list, tuple)):
            return len(item) if isinstance(item[0], (str, bytes, int, float)) else length(item[0])
        return 1

    return max(int(or_else(1, lambda: length(batch))), 1)


def replace(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Makes the method `name` call `wrapper`, with the original method as its first argument."""
    import functools

    original = getattr(owner, name)

    @functools.wraps(original)
    def method(*arguments: Any, **options: Any) -> Any:
        return wrapper(original, *arguments, **options)

    setattr(owner, name, method)


def caller_outside_hook() -> Any:
    frame: Any = sys._getframe()
    while frame.f_globals is globals() and frame.f_back:
        frame = frame.f_back
    return frame


def page_faults() -> int:
    import resource

    usage = resource.getrusage(resource.RUSAGE_THREAD)
    return usage.ru_minflt + usage.ru_majflt


class PyTorch:
    def __init__(self, dataloader: Any) -> None:
        self.notes = Notes()
        self.module = dataloader
        # The loader that is being asked, which a forked worker inherits.
        self.loader = 0
        replace(dataloader.DataLoader, "__iter__", self.begin_pass)
        replace(dataloader._BaseDataLoaderIter, "__next__", self.next_batch)
        replace(dataloader._utils.fetch._MapDatasetFetcher, "fetch", self.fetch)
        replace(dataloader._utils.fetch._IterableDatasetFetcher, "fetch", self.fetch)

    def settings_of(self, loader: Any) -> dict[str, Any]:
        is_iterable = isinstance(loader.dataset, self.module.IterableDataset)
        return {
            "framework": "pytorch",
            "workers": loader.num_workers,
            "prefetch": (loader.prefetch_factor or 0) * loader.num_workers,
            "iterable": is_iterable,
            # An iterable dataset may count its samples by reading them.
            "samples": 0 if is_iterable else or_else(0, lambda: len(loader.dataset)),
        }

    def begin_pass(self, original: Callable[..., Any], loader: Any) -> Any:
        settings = or_else({"framework": "pytorch"}, lambda: self.settings_of(loader))
        number = self.loader = or_else(0, lambda: self.notes.begin_pass(loader, settings))
        iterator = original(loader)
        or_else(None, lambda: setattr(iterator, LOADER, (number, int(loader.batch_size or 0))))
        return iterator

    def next_batch(self, original: Callable[..., Any], iterator: Any) -> Any:
        if not hasattr(iterator, LOADER):
            return original(iterator)
        self.loader, batch_size = getattr(iterator, LOADER)
        return self.notes.step(self.loader, batch_size, lambda: original(iterator), StopIteration)

    def fetch(self, original: Callable[..., Any], fetcher: Any, indices: Any) -> Any:
        start, cpu_before, faults_before = time.monotonic_ns(), time.thread_time_ns(), or_else(0, page_faults)
        first = indices[0] if isinstance(indices, list) and indices else indices
        self.notes.add(FETCHING, start, self.loader, first if isinstance(first, int) else 0)
        samples, has_ended = 0, False
        try:
            batch = original(fetcher, indices)
            has_ended = getattr(fetcher, "ended", False)
            is_whole = getattr(fetcher, "auto_collation", False) and isinstance(indices, list) and not has_ended
            samples = len(indices) if is_whole else samples_in(batch)
            return batch
        except StopIteration as end:
            samples, has_ended = samples_dropped_at(end), True
            raise
        finally:
            cpu, faults = time.thread_time_ns() - cpu_before, or_else(0, page_faults) - faults_before
            self.notes.add(FETCHED, start, samples, has_ended, cpu, faults)


def samples_dropped_at(end: Any) -> int:
    """Those that the fetcher had gathered for a batch when its data ran out. Only its own frame has them."""
    return int(or_else(0, lambda: len(end.__traceback__.tb_next.tb_frame.f_locals["data"])))


class TensorFlow:
    def __init__(self, iterator_ops: Any) -> None:
        self.notes = Notes()
        self.module = iterator_ops
        replace(iterator_ops.OwnedIterator, "_create_iterator", self.begin_pass)
        replace(iterator_ops.OwnedIterator, "_next_internal", self.next_batch)

    def stages_of(self, dataset: Any) -> Iterator[Any]:
        """From the pipeline's end to its source."""
        while True:
            # A dataset of files stands for the interleave that reads them.
            dataset = getattr(dataset, "_impl", dataset)
            yield dataset
            inputs = dataset._inputs()
            if not inputs:
                return
            dataset = inputs[0]

    def settings_of(self, dataset: Any) -> dict[str, Any]:
        """A number is negative where TensorFlow tunes it."""
        settings: dict[str, Any] = {"framework": "tensorflow", "iterable": True}
        for stage in self.stages_of(dataset):
            kind = type(stage).__name__
            if "Prefetch" in kind and "batch" not in settings:
                settings["prefetch"] = int(stage._buffer_size)
            elif "Batch" in kind and hasattr(stage, "_batch_size"):
                settings.setdefault("batch", int(stage._batch_size))
            elif "Shuffle" in kind and "workers" not in settings:
                settings["shuffle_buffer"] = int(stage._buffer_size)
            elif "Interleave" in kind:
                settings["workers"] = int(stage._cycle_length) if "Parallel" in kind else 1
            elif "ParallelMap" in kind:
                settings["map_calls"] = int(stage._num_parallel_calls)
        return settings

    def follow(self, iterator: Any, dataset: Any, settings: dict[str, Any]) -> None:
        import weakref

        loader = self.notes.begin_pass(dataset, settings)
        setattr(iterator, LOADER, (loader, settings.get("batch", 0)))
        # Its reads are told from another's only by their time, and a tf.function does not show its end.
        weakref.finalize(iterator, lambda: self.notes.add(DROPPED, time.monotonic_ns(), loader))

    def begin_pass(self, original: Callable[..., Any], iterator: Any, dataset: Any) -> Any:
        if self.module.context.executing_eagerly():
            settings = or_else({"framework": "tensorflow"}, lambda: self.settings_of(dataset))
            or_else(None, lambda: self.follow(iterator, dataset, settings))
        return original(iterator, dataset)

    def next_batch(self, original: Callable[..., Any], iterator: Any) -> Any:
        # Inside a tf.function the call only builds a graph, whose steps Python never sees.
        if not hasattr(iterator, LOADER) or not self.module.context.executing_eagerly():
            return original(iterator)
        loader, batch_size = getattr(iterator, LOADER)
        return self.notes.step(loader, batch_size, lambda: original(iterator), self.module.errors.OutOfRangeError)


class PatchingFinder:
    """Finds no module itself. It has the module of each framework patched once that has been executed."""

    def __init__(self) -> None:
        self.patches: dict[str, Callable[[Any], object]] = {
            "torch.utils.data.dataloader": PyTorch,
            "tensorflow.python.data.ops.iterator_ops": TensorFlow,
        }

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in self.patches:
            return None
        from importlib.util import find_spec

        patch = self.patches.pop(name)
        spec = find_spec(name)
        loader: Any = getattr(spec, "loader", None)

        def execute_and_patch(original: Callable[[Any], None], module: Any) -> None:
            original(module)
            if module.__name__ == name:
                or_else(None, lambda: patch(module))

        or_else(None, lambda: replace(loader, "exec_module", execute_and_patch))
        return spec


def install() -> None:
    sys.meta_path.insert(0, PatchingFinder())
