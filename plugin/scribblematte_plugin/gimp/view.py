"""The dialog in GTK 3. It only draws, and passes events to the controller."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cairo
from gi.repository import Gdk, GimpUi, GLib, Gtk

from scribblematte_plugin import drawing, form
from scribblematte_plugin.controller import Controller
from scribblematte_plugin.settings import CHOICES, SWITCHES


def show(controller: Controller) -> None:
    GimpUi.init("smart-scribble-matte")
    dialog = Dialog(controller)
    Gtk.main()
    dialog.window.destroy()


class Dialog:
    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        self.widgets: dict[str, Any] = {}
        self.setters: dict[str, Callable[[Any], Any]] = {}
        self.updating = False
        self.window = Gtk.Window(
            title=form.TITLE, border_width=8, type_hint=Gdk.WindowTypeHint.DIALOG
        )
        self.window.set_default_size(*form.SIZE)
        self.window.set_position(Gtk.WindowPosition.CENTER)
        GimpUi.window_set_transient(self.window)
        self.canvas = Canvas(controller)
        self.hint = Gtk.Label(xalign=0, wrap=True, hexpand=True, selectable=True, can_focus=False)
        self.notice = Gtk.Label(
            xalign=0, wrap=True, max_width_chars=30, selectable=True, can_focus=False
        )
        self.bar = Gtk.ProgressBar(valign=Gtk.Align.CENTER, pulse_step=0.02)
        cancel = Gtk.Button(label="Cancel")
        cancel.connect("clicked", self._cancel)
        footer = _row(self.hint, self.bar, cancel, self._button("apply", "Apply", "Enter"))
        grid = Gtk.Grid(row_spacing=8, column_spacing=12)
        grid.attach(self._toolbar(), 0, 0, 2, 1)
        grid.attach(self.canvas, 0, 1, 1, 1)
        grid.attach(self._panel(), 1, 1, 1, 1)
        grid.attach(footer, 0, 2, 2, 1)
        self.window.add(grid)
        self.window.connect("delete-event", self._cancel)
        self.window.connect("key-press-event", self._key, True)
        self.window.connect("key-release-event", self._key, False)
        self.window.connect("focus-out-event", lambda *_: controller.lose_focus())
        self.window.show_all()
        self.canvas.grab_focus()
        GLib.timeout_add(form.TICK_MILLISECONDS, self._tick)

    def _toolbar(self) -> Any:
        tools = Gtk.Box()
        tools.get_style_context().add_class("linked")
        for name, (label, tip) in form.TOOLS.items():
            button = Gtk.ToggleButton(tooltip_text=tip, focus_on_click=False)
            swatch = Gtk.DrawingArea(
                width_request=drawing.SWATCH[0],
                height_request=drawing.SWATCH[1],
                valign=Gtk.Align.CENTER,
            )
            swatch.connect(
                "draw", lambda _, context, tool: _draw_lines(context, drawing.swatch(tool)), name
            )
            button.add(_row(swatch, Gtk.Label(label=label)))
            button.connect("clicked", self._act, name)
            self.widgets[name] = button
            tools.add(button)
        return _row(tools, *(self._button(name, *words) for name, words in form.ACTIONS.items()))

    def _button(self, name: str, label: str, tip: str) -> Any:
        button = self.widgets[name] = Gtk.Button(
            label=label, tooltip_text=tip, focus_on_click=False
        )
        button.connect("clicked", self._act, name)
        return button

    def _panel(self) -> Any:
        advanced = Gtk.Expander(label="Advanced")
        advanced.add(self._controls(form.ADVANCED))
        tips = Gtk.Label(label=form.HELP, xalign=0, sensitive=False)
        panel = Gtk.Box(orientation=Gtk.Orientation.VERTICAL, spacing=12, hexpand=False)
        for widget in (self._controls(form.PANEL), advanced, tips, self.notice):
            panel.add(widget)
        return panel

    def _controls(self, names: tuple[str, ...]) -> Any:
        grid = Gtk.Grid(row_spacing=6, column_spacing=8)
        for row, name in enumerate(names):
            if name in SWITCHES:
                widget = Gtk.CheckButton(label=SWITCHES[name])
                signal, getter, self.setters[name] = "toggled", widget.get_active, widget.set_active
            elif name in CHOICES:
                widget = Gtk.ComboBoxText()
                for value, label in self.controller.choices(name).items():
                    widget.append(value, label)
                signal, getter, self.setters[name] = (
                    "changed",
                    widget.get_active_id,
                    widget.set_active_id,
                )
            else:
                widget = Gtk.Scale.new_with_range(Gtk.Orientation.HORIZONTAL, *form.RANGES[name], 1)
                widget.set_value_pos(Gtk.PositionType.RIGHT)
                signal, getter, self.setters[name] = (
                    "value-changed",
                    widget.get_value,
                    widget.set_value,
                )
            widget.connect(signal, self._set, name, getter)
            self.widgets[name] = widget
            grid.attach(Gtk.Label(label=form.LABELS.get(name, ""), xalign=0), 0, row, 1, 1)
            grid.attach(widget, 1, row, 1, 1)
        return grid

    def _act(self, _: Any, name: str) -> None:
        if not self.updating:
            self.controller.act(name)
            self._update()

    def _set(self, _: Any, name: str, getter: Callable[[], Any]) -> None:
        if not self.updating:
            self.controller.set(name, getter())

    def _key(self, _: Any, event: Any, down: bool) -> bool:
        if down and event.keyval == Gdk.KEY_Escape:
            return self._cancel()
        if down and event.keyval in (Gdk.KEY_Return, Gdk.KEY_KP_Enter):
            self.controller.act("apply")
            return True
        ctrl = bool(
            event.state & self.window.get_modifier_mask(Gdk.ModifierIntent.PRIMARY_ACCELERATOR)
        )
        shift = bool(event.state & Gdk.ModifierType.SHIFT_MASK)
        return self.controller.key(chr(Gdk.keyval_to_unicode(event.keyval)), down, ctrl, shift)

    def _cancel(self, *_: Any) -> bool:
        if self.controller.stop_applying():
            return True
        if self.controller.unsaved:
            question = Gtk.MessageDialog(
                transient_for=self.window, text=form.DISCARD, buttons=Gtk.ButtonsType.YES_NO
            )
            answer = question.run()
            question.destroy()
            if answer != Gtk.ResponseType.YES:
                return True
        Gtk.main_quit()
        return True

    def _tick(self) -> bool:
        if self.controller.tick():
            self._update()
        if self.controller.applied:
            Gtk.main_quit()
        elif self.controller.progress == 0:
            self.bar.pulse()
        return not self.controller.applied

    def _update(self) -> None:
        controller, self.updating = self.controller, True
        for name, widget in self.widgets.items():
            widget.set_sensitive(controller.enabled(name))
            if name in form.TOOLS:
                widget.set_active(name == controller.tool)
            elif name in self.setters:
                self.setters[name](getattr(controller.settings, name))
        self.updating = False
        self.hint.set_text(controller.hint)
        self.notice.set_text(controller.notice)
        progress = controller.progress
        self.bar.set_opacity(progress is not None)
        if progress:
            self.bar.set_fraction(progress)
        self.canvas.queue_draw()


class Canvas(Gtk.DrawingArea):
    def __init__(self, controller: Controller) -> None:
        super().__init__(hexpand=True, vexpand=True, can_focus=True, width_request=320)
        self.controller = controller
        mask = Gdk.EventMask
        self.add_events(
            mask.BUTTON_PRESS_MASK | mask.BUTTON_RELEASE_MASK | mask.POINTER_MOTION_MASK
        )
        self.add_events(mask.SCROLL_MASK | mask.SMOOTH_SCROLL_MASK | mask.LEAVE_NOTIFY_MASK)
        self.connect("realize", lambda _: self.get_window().set_event_compression(False))
        self.connect(
            "size-allocate",
            lambda _, area: controller.resize(area.width, area.height, self.get_scale_factor()),
        )
        self.connect("motion-notify-event", lambda _, event: controller.move(event.x, event.y))
        self.connect("button-release-event", lambda _, event: controller.release(event.x, event.y))
        self.connect("leave-notify-event", lambda *_: controller.leave())

    def do_button_press_event(self, event: Any) -> None:
        self.grab_focus()
        self.controller.press(event.x, event.y, event.button)

    def do_scroll_event(self, event: Any) -> None:
        notches = {Gdk.ScrollDirection.UP: 1, Gdk.ScrollDirection.DOWN: -1}.get(event.direction)
        self.controller.scroll(event.x, event.y, notches or -event.delta_y)

    def do_draw(self, context: Any) -> None:
        shapes = self.controller.drawing()
        context.set_source_rgb(*drawing.SURROUND)
        context.paint()
        if frame := shapes.frame:
            x, y, width, height = shapes.rect
            surface = cairo.ImageSurface.create_for_data(
                frame.data, cairo.FORMAT_RGB24, frame.width, frame.height
            )
            context.save()
            context.translate(x, y)
            context.scale(width / frame.width, height / frame.height)
            context.set_source_surface(surface)
            context.get_source().set_filter(
                cairo.FILTER_BILINEAR if shapes.smooth else cairo.FILTER_NEAREST
            )
            context.paint()
            context.restore()
        context.push_group()
        _draw_lines(context, shapes.ink)
        context.pop_group_to_source()
        context.paint_with_alpha(drawing.INK_OPACITY)
        _draw_lines(context, shapes.guides)


def _draw_lines(context: Any, lines: list[drawing.Line]) -> None:
    context.set_line_cap(cairo.LINE_CAP_ROUND)
    context.set_line_join(cairo.LINE_JOIN_ROUND)
    for line in lines:
        context.set_operator(cairo.OPERATOR_OVER if line.colour else cairo.OPERATOR_CLEAR)
        context.set_source_rgb(*(line.colour or drawing.BLACK))
        context.set_line_width(line.width)
        context.set_dash(line.dashes)
        for point in line.points:
            context.line_to(*point)
        context.stroke()


def _row(*widgets: Any) -> Any:
    row = Gtk.Box(spacing=8)
    for widget in widgets:
        row.add(widget)
    return row
