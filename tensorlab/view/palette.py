"""The colours of every picture. Python sends them to the canvas viewer, so they exist once."""

# Mid tones and translucent fills are legible on a white page and on a black one.
AXIS_COLORS = {"B": "#a25ee8", "H": "#189a50", "W": "#2b83ee", "D": "#ad8200", "C": "#e0661f"}
CHANNEL_COLORS = (
    "#ff9d2e",
    "#3dbb61",
    "#3f9bff",
    "#b07cff",
    "#e3d000",
    "#19c2c2",
    "#ff7fc8",
    "#a08c78",
)
FAILURE_COLOR = "#e0323f"
SUCCESS_COLOR = "#189a50"
NEUTRAL_COLOR = "#8a8a8a"
NON_FINITE_COLOR = "#ff00ff"

# Equally spaced stops, from the low end of the value range to the high end.
VALUE_COLORMAP = ("#1b1f4b", "#34558b", "#2a8a8c", "#5cbf6a", "#f3e55a")
ERROR_COLORMAP = ("#f08a7e", FAILURE_COLOR, "#a50f2d")
TOLERATED_ERROR_COLOR = "#7f9cc0"

CHANNEL_OPACITY = 0.28
ODD_BATCH_OPACITY = 0.55
NEUTRAL_OPACITY = 0.14
