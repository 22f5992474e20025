"""What the `scribblematte` and `trissl` commands share."""

from typing import Any

import click

from scribblematte.errors import InputError


class Group(click.Group):
    """Shows a fault that the user can mend as one line, with a non-zero exit."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error
