"""An operation bound to its tensors, for an engine that launches it many times."""

from ..device.environment import Event
from .call import PreparedCall
from .isolation import needs_isolation, run_safely
from .runner import get_runner


class BoundOperation:
    """A compiled kernel whose arguments are set. `Operation.bind` returns one."""

    def __init__(self, call: PreparedCall) -> None:
        request, tensors, parameter_data = self._call = call
        self.inputs = tuple(tensors[: request.input_count])
        self.outputs = tuple(tensors[request.input_count :])
        self.env = tensors[0].env
        self._runner = runner = get_runner(request, self.env)
        self.staged_names = runner.staged_names  # Images that each launch exposes as buffers.
        self._launch = None
        if request.definition.is_trusted and not self.staged_names:
            arguments = runner.list_arguments(runner.list_memory_objects(tensors), parameter_data)
            with self.env.lock_and_synchronize():
                self._launch = self.env.bind_kernel(
                    runner.kernel, arguments, runner.global_size, runner.local_size
                )

    def enqueue(self) -> Event:
        """Launch the kernel and return its event. Call it inside `env.lock_and_synchronize()`.

        For a trusted operation this is one driver call. Any other waits, and raises its errors.
        """
        for output in self.outputs:
            output.prepare_write()
        if self._launch:
            return self._launch.enqueue()
        if needs_isolation(self._call.request.definition):
            run_safely(*self._call)  # If it crashes on this data, it does so in the worker.
        return self._runner.enqueue(self._call.tensors, self._call.parameter_data)
