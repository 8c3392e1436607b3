"""The %%kernel cell magic."""

import ast
from typing import Any

from ..errors import Error
from .operation import Operation


def load_ipython_extension(shell: Any) -> None:
    """Register %%kernel, which turns the cell's OpenCL C into an Operation with the given name.

    %%kernel add(inputs=["p", "q"])
    dst_write(b, y, x, d, s, p_read(b, y, x, d, s) + q_read(b, y, x, d, s));
    """
    from IPython.core.magic import no_var_expand

    def kernel(line: str, cell: str) -> None:
        name, options_expression = _parse_magic_line(line)
        # The empty first line stands for the magic's own, so that errors count lines as the cell.
        shell.user_ns[name] = Operation(f"\n{cell.rstrip()}", **shell.ev(options_expression))

    shell.register_magic_function(no_var_expand(kernel), "cell")


def _parse_magic_line(line: str) -> tuple[str, str]:
    """Return the operation's name, and an expression for the dictionary of its arguments."""
    try:
        expression = ast.parse(line.strip(), mode="eval").body
    except SyntaxError:
        expression = None
    match expression:
        case ast.Name(id=name):
            return name, "{}"
        case ast.Call(func=ast.Name(id=name), args=[], keywords=keywords):
            return name, f"dict({', '.join(ast.unparse(keyword) for keyword in keywords)})"
    raise Error(f"Write %%kernel NAME or %%kernel NAME(inputs=[...], ...); got {line!r}.")
