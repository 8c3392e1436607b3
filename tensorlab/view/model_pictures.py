"""Pictures of a model, of its memory plan and of a run."""

from ..models.model import Model
from ..models.plan import MemoryPlan
from ..models.run import Run
from .drawing import Drawing
from .model_charts import draw_memory_chart, draw_time_chart
from .picture import Picture
from .registry import build_picture


class InspectorPicture(Picture):
    """A chart, which a running notebook shows with a table of layers and a viewer."""

    def __init__(self, subject: MemoryPlan | Run, lines: list[str], chart: Drawing) -> None:
        super().__init__(lines, chart)
        self.subject = subject

    def display(self, text: str | None = None) -> None:
        from .model_inspector import ModelInspector  # Widgets are slow to import.

        inspector = ModelInspector(self.subject, self)
        inspector.viewer.display(inspector, text)


@build_picture.register
def draw_model(model: Model) -> Picture:
    return Picture(model.format_summary())


@build_picture.register
def draw_plan(plan: MemoryPlan) -> Picture:
    return InspectorPicture(plan, plan.format_summary(), draw_memory_chart(plan))


@build_picture.register
def draw_run(run: Run) -> Picture:
    lines = [
        f"{run.model.name} in {run.storage}, {run.precision}, on {run.env.info.name}",
        f"{len(run.model.layers)} layers, {len(run.fused_into)} of them fused, "
        f"take {sum(run.layer_seconds.values()) * 1e3:.2f} ms of kernel time.",
    ]
    return InspectorPicture(run, lines, draw_time_chart(run))
